;; eval, and calls of globals that change.

(define (show x) (write x) (newline))
(define (thrice f) (f) (f) (f))  ; so that --mode mixed compiles f too

(show (eval '(+ 1 2)))
(show (map eval '(1 #t "text" 'symbol '(a . #(b "c")) #(1 2))))
(show (eval '(eval '(let loop ((i 0) (all '())) (if (= i 3) all (loop (+ i 1) (cons i all)))))))

;; It sees the globals, and can add to them. It does not see local variables.
(define base 10)
(eval '(define (add-base n) (+ base n)))
(show (let ((base 0)) (list (eval 'base) (add-base 5))))

;; Closures outlive the eval that made them, and keep its constants.
(define (make-tagger i) (eval (list 'lambda '(x) (list 'lambda '() (list 'cons 'x (list 'quote (list i)))))))
(define tagged (map (lambda (i) ((make-tagger i) 'tag)) (iota 3)))
(show (map thrice tagged))

;; A constant that refers to its own closure.
(define knot (eval '(let ((cell '(#f))) (set-car! cell (lambda () cell)) (car cell))))
(show (eq? knot (car (thrice knot))))

;; A closure drops the last reference to itself, and runs on while other code comes and goes.
(define (churn) (do ((i 0 (+ i 1))) ((= i 3)) ((eval '(lambda () (list 1 2))))))
(eval '(define (vanish now?) (when now? (set! vanish #f) (churn)) (cons "still" '(here))))
(vanish #f)
(vanish #f)
(show (vanish #t))

;; A caller follows its callee through every kind of value, and for as long as it keeps changing.
(define (callee x) 'first)
(define (caller) (list (callee '(1)) (tail-caller)))
(define (tail-caller) (callee '(2)))
(show (thrice caller))
(eval '(define (callee . rest) rest))
(show (thrice caller))
(set! callee car)
(show (thrice caller))
(set! callee 'no-procedure)
(do ((i 0 (+ i 1))) ((= i 4))
  (set! callee (eval (list 'lambda '(x) i)))
  (show (thrice caller)))

;; The callee is chosen before its arguments are evaluated.
(define (old x) 'old)
(define (swap now?) (when now? (eval '(set! old (lambda (x) 'new)))))
(define (call-old now?) (list (old (swap now?))))
(show (map call-old '(#f #f #f #t #f)))

;; Even a primitive that has been inlined can be replaced.
(define (probe x) (if (null? x) (cdr x) (list (cdr x))))
(show (thrice (lambda () (probe '(1 2)))))
(eval '(define (cdr x) 'replaced))
(show (probe '(1 2)))
(eval '(set! null? pair?))
(show (probe '(1 2)))
