;; call/ec: early exits, alone and together with coroutines.

(define (show x) (display x) (newline))

(show (call/ec (lambda (k) 'returned)))
(show (list 'before (call/ec (lambda (k) (list 'never (k (list 'escaped))))) 'after))
(show (call/ec (lambda (k) (apply k '("applied")))))
(show (call/ec procedure?))

;; Out of the library's loop.
(define (find-first wanted? items)
  (call/ec
    (lambda (return)
      (for-each (lambda (item) (when (wanted? item) (return item))) items)
      #f)))
(show (map (lambda (n) (find-first (lambda (i) (> (* i i) n)) (iota 8))) '(0 10 30 48 49)))

;; Out of a deep recursion. The caller's own values are as they were.
(define (product items)
  (call/ec
    (lambda (return)
      (let multiply ((items items))
        (cond ((null? items) 1)
              ((= (car items) 0) (return 0))
              (else (* (car items) (multiply (cdr items)))))))))
(show (map (lambda (items) (let ((kept (list 'product))) (cons (product items) kept)))
           (list '(1 2 3 4) (reverse (iota 40)) '(5 6) '(0))))

;; Past inner extents, to the one that was asked for.
(define (nest depth target exits)
  (if (= depth 0)
      ((list-ref exits target) (list 'to target))
      (cons depth (call/ec (lambda (k) (nest (- depth 1) target (cons k exits)))))))
(show (map (lambda (target) (nest 3 target '())) (iota 3)))

;; Exceptions, made of escapes.
(define handler #f)
(define (throw problem) (handler problem))
(define (try body on-problem)
  (let* ((outer handler)
         (finish (call/ec
                   (lambda (k)
                     (set! handler (lambda (problem) (k (lambda () (on-problem problem)))))
                     (let ((result (body))) (lambda () result))))))
    (set! handler outer)
    (finish)))
(show (try (lambda () (try (lambda () (throw 'inner)) (lambda (p) (throw (list 'again p)))))
           (lambda (p) (list 'caught p))))

;; An extent inside a coroutine lasts across its yields.
(define patient
  (make-coroutine
    (lambda () (list 'left (call/ec (lambda (k) (yield 1) (yield 2) (k (list 3)) (yield 4)))))))
(show (let* ((a (resume patient)) (b (call/ec (lambda (k) (k (resume patient))))))
        (list a b (resume patient))))

;; Each coroutine has its own extents. An escape drops none of another's frames.
(define (counter name)
  (make-coroutine
    (lambda ()
      (do ((i 0 (+ i 1))) (#f)
        (yield (call/ec (lambda (k) (yield (list name 'enters i)) (list (k (list name 'left i))))))))))
(define (alternate a b)
  (map (lambda (c) (call/ec (lambda (k) (list (k (resume c)))))) (list a b b a a b)))
(show (alternate (counter 'a) (counter 'b)))
(show (resume (make-coroutine (lambda () (alternate (counter 'c) (counter 'd))))))
