;; Symbolic differentiation: a great many short-lived pairs.

(define (sum . terms)
  (let ((terms (filter (lambda (term) (not (eqv? term 0))) terms)))
    (cond ((null? terms) 0)
          ((null? (cdr terms)) (car terms))
          (else (cons '+ terms)))))

(define (product a b)
  (cond ((or (eqv? a 0) (eqv? b 0)) 0)
        ((eqv? a 1) b)
        ((eqv? b 1) a)
        (else (list '* a b))))

(define (deriv e x)
  (if (not (pair? e))
      (if (eq? e x) 1 0)
      (case (car e)
        ((+) (apply sum (map (lambda (term) (deriv term x)) (cdr e))))
        ((*) (sum (product (deriv (cadr e) x) (caddr e))
                  (product (cadr e) (deriv (caddr e) x))))
        (else (error "unknown operator:" (car e))))))

(define (value-at e x)
  (cond ((number? e) e)
        ((symbol? e) x)
        (else (apply (if (eq? (car e) '+) + *)
                     (map (lambda (part) (value-at part x)) (cdr e))))))

(define cubic '(+ (* 2 (* x (* x x))) (* 5 (* x x)) (* 7 x) 11))

(display (deriv '(+ (* a x) (* x x) y) 'x))
(newline)

;; The cubic and its derivatives, at x = 3.
(do ((e cubic (deriv e 'x)))
    ((eqv? e 0))
  (display (value-at e 3))
  (newline))
