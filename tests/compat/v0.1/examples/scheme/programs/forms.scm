;; Every special form, and the reader's syntax.

(define (show . items) (write items) (newline))

(show 'a ''b '(1 . 2) '(1 . (2 . (3))) '[x #(1 "s") . y] +5 -7 '- '... #true #f)
#| a comment #| within a comment |# |#
(show 1 #;(not this) 2)

(show (if 0 'yes 'no) (if '() 'yes 'no) (if #f 'yes 'no))
(show (and) (and 1 2) (and 1 #f (car 0)) (or) (or #f 3) (or 4 (car 0)))
(show (when (< 1 2) 'a 'b) (unless (> 1 2) 'c 'd) (begin 1 2 3))

(define (classify n)
  (cond ((< n 0) 'negative)
        ((assv n '((1 . one) (2 . two))) => cdr)
        ((memv n '(3 4)))
        (else 'many)))
(show (classify -1) (classify 2) (classify 3) (classify 9))

(define (kind x)
  (case x
    ((1 2 3) 'small)
    ((a b) 'letter)
    ((() #t) => list)
    (else 'other)))
(show (kind 2) (kind 'b) (kind '()) (kind "a"))

(define x 'outer)
(show (let ((x 1) (y x)) (list x y))
      (let* ((x 1) (x (+ x 1)) (y x)) (list x y))
      (letrec ((ev? (lambda (n) (or (= n 0) (od? (- n 1)))))
               (od? (lambda (n) (and (> n 0) (ev? (- n 1))))))
        (list (ev? 10) (od? 10)))
      (letrec* ((a 2) (b (* a a))) b)
      (let x ((y x)) y))

(show (do ((a 0 b) (b 1 (+ a b)) (n 10 (- n 1)) (fixed 'same)) ((= n 0) (list a fixed))))

(begin (define y 1) (set! y (+ y 1)))
(define (inner)
  (begin (define y 10) (define (twice) (* y 2)))
  (twice))
(show (inner) y)

;; A local variable hides a keyword or a primitive.
(show (let ((if list) (car cdr)) (if 1 (car '(2 3)))))

;; So does a global one, but neither the prelude nor `case` notices.
(define (first-of pair) (cdr pair))
(show (first-of '(1 . 2)))
(set! cdr car)
(define (reverse items) 'mine)
(define (eqv? a b) #f)
(show (first-of '(1 . 2)) (reverse '(1 2)) (map - '(1 2)) (kind 1))
