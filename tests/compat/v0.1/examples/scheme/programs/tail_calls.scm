;; Tail calls take no stack. The tests run this with a stack of 256 KiB.

(define (show x) (display x) (newline))

(define (sum-to n total) (if (= n 0) total (sum-to (- n 1) (+ total n))))
(show (sum-to 50000 0))

;; A self tail call that permutes its parameters.
(define (rotate n a b c) (if (= n 0) (list a b c) (rotate (- n 1) b c a)))
(show (rotate 50000 'a 'b 'c))

;; Through each form that has a tail position, and between procedures.
(define (ping n) (cond ((= n 0) 'ping) (else (and #t (or #f (pong (- n 1) 'unused))))))
(define (pong n unused) (case n ((0) 'pong) (else (when #t (let ((m (- n 1))) (ping m))))))
(show (ping 50001))

(define (through-apply n) (if (= n 0) 'done (apply through-apply (- n 1) '())))
(show (through-apply 50000))

;; Another closure of the same lambda is not this one.
(define (make-player name) (lambda (n other self) (if (= n 0) name (other (- n 1) self other))))
(let ((left (make-player 'left)) (right (make-player 'right)))
  (show (left 50001 right left)))
