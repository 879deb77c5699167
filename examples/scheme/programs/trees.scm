;; Builds and drops binary trees while one stays alive: about 25 MB in all, so that a small heap
;; collects by itself, with deep stacks.

(define (tree depth)
  (if (= depth 0) '() (cons (tree (- depth 1)) (tree (- depth 1)))))

(define (size t)
  (if (null? t) 0 (+ 1 (size (car t)) (size (cdr t)))))

(define kept (tree 14))
(define recent (make-vector 16 '()))

(do ((i 0 (+ i 1))) ((= i 250))
  (vector-set! recent (remainder i 16) (tree 12))
  (set-car! kept (vector-ref recent (remainder (* i 7) 16))))

(display (list (size (cdr kept)) (size (car kept)) (apply + (map size (vector->list recent)))))
(newline)
