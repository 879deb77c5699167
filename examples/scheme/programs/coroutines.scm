;; Coroutines: generators, a pipeline, and a scheduler.

(define (show x) (display x) (newline))

;; All that a coroutine yields.
(define (drain c)
  (let ((item (resume c)))
    (if (coroutine-done? c) '() (cons item (drain c)))))
(define (take n c) (if (= n 0) '() (let ((item (resume c))) (cons item (take (- n 1) c)))))

;; resume gives what was yielded or, at the end, returned.
(define steps (make-coroutine (lambda () (yield 'first) (yield "second") (list 'the 'end))))
(show (list steps (coroutine? steps) (procedure? steps) (coroutine? car) (coroutine-done? steps)))
(show (take 3 steps))
(show (coroutine-done? steps))

;; A yield may come from any depth, and from inside the library.
(define (leaves tree)
  (make-coroutine
    (lambda ()
      (let walk ((tree tree))
        (if (list? tree) (for-each walk tree) (yield tree))))))
(define (same-fringe? a b)
  (let ((a (leaves a)) (b (leaves b)))
    (let next ()
      (let* ((x (resume a)) (y (resume b)))
        (cond ((coroutine-done? a) (coroutine-done? b))
              ((equal? x y) (next))
              (else #f))))))
(show (drain (leaves '(a (b (c "d")) () ((#(e)))))))
(show (same-fringe? '(1 (2 3) 4) '((1 2) (3 (4)))))
(show (same-fringe? '(1 (2 3) 4) '((1 2) (4 (3)))))

;; The second argument of resume is the result of the yield.
(define recorder
  (make-coroutine (lambda () (do ((seen '() (cons (yield seen) seen))) (#f)))))
(resume recorder)
(show (map (lambda (i) (resume recorder (vector i))) (iota 3)))

;; Coroutines that resume others: each prime adds a stage to the pipeline.
(define (numbers-from n) (make-coroutine (lambda () (do ((n n (+ n 1))) (#f) (yield n)))))
(define (without-multiples prime source)
  (make-coroutine
    (lambda ()
      (do () (#f)
        (let ((n (resume source)))
          (unless (= (remainder n prime) 0) (yield n)))))))
(define (sieve source)
  (let ((prime (resume source)))
    (yield prime)
    (sieve (without-multiples prime source))))
(show (take 15 (make-coroutine (lambda () (sieve (numbers-from 2))))))

;; Round robin. Each task keeps a half-built list in its frames while the others allocate.
(define (task name turns)
  (make-coroutine
    (lambda ()
      (let count ((i 0))
        (if (= i turns)
            '()
            (cons (begin (yield) (list name i)) (count (+ i 1))))))))
(let schedule ((queue (list (task 'a 3) (task 'b 1) (task 'c 2))))
  (unless (null? queue)
    (let ((result (resume (car queue))))
      (cond ((coroutine-done? (car queue)) (show result) (schedule (cdr queue)))
            (else (schedule (append (cdr queue) (list (car queue)))))))))

;; Code from eval lasts as long as a suspended frame runs it.
(define evaluated (make-coroutine (lambda () (eval '(list (yield '(a)) (yield '(b)) '(c))))))
(show (resume evaluated))
(show (resume evaluated (eval '(cons 1 2))))
(show (resume evaluated (eval '(cons 3 4))))
