;; Captured variables, assignment, rest parameters and apply.

(define (show x) (write x) (newline))

(define (make-account balance)
  (define history '())
  (define (change! amount)
    (set! balance (+ balance amount))
    (set! history (cons amount history))
    balance)
  (lambda (message . arguments)
    (case message
      ((change) (apply change! arguments))
      ((history) history))))

(define a (make-account 100))
(define b (make-account 5))
(a 'change -30)
(b 'change 1)
(show (list (a 'change 4) (b 'change 0) (a 'history)))

;; A variable passes through a procedure that does not use it.
(show ((((lambda (x) (lambda (y) (lambda (z) (list x y z)))) '(1)) "two") 3))

;; Each turn of a loop has its own variable, even one that is assigned.
(define counters
  (do ((i 0 (+ i 1))
       (all '() (cons (lambda () (set! i (+ i 10)) i) all)))
      ((= i 3) all)))
((car counters))
(show (map (lambda (next) (next)) counters))
(show (let collect ((i 0) (all '()))
        (if (= i 3)
            (map (lambda (get) (get)) all)
            (collect (+ i 1) (cons (lambda () i) all)))))

;; An operand keeps the value that it had when it was evaluated.
(show (let ((x 1)) (list x (begin (set! x 2) x) (+ x (begin (set! x 5) x)))))

(show (list ((lambda all all)) ((lambda (x . more) more) 1 2 3) (apply + 1 2 '(3 4))))
(show (apply apply (list cons '(1 2))))
(show (list car make-account (lambda () 0)))

;; More live values than the machine has registers, across allocations and calls.
(define (crowd n)
  (let* ((a (cons n 1)) (b (cons a 2)) (c (list 3)) (d (cons 4 4)) (e (list 5)) (f (cons 6 6))
         (g (list 7)) (h (cons 8 8)) (i (list 9)) (j (cons 10 10)) (k (list 11)) (l (cons 12 12))
         (m (list 13)) (n (cons 14 14)) (o (list 15)) (p (cons 16 16)) (q (cons 17 17))
         (r (cons 18 18)) (s (cons 19 19)) (t (cons 20 20)) (u (cons 21 21)) (v (cons 22 22))
         (w (cons 23 23)) (x (cons 24 24)) (y (cons 25 25)) (z (cons 26 26))
         (aa (cons 27 27)) (ab (cons 28 28)) (ac (cons 29 29)) (ad (cons 30 30)))
    (cons (eq? (car b) a) (map car (list a c d e f g h i j k l m n o p q r s t u v w x y z aa ab ac ad)))))
(show (crowd 0))
