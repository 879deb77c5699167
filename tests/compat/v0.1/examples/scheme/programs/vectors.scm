;; A sieve, and a hash table whose buckets are younger than the vector that holds them.

(define (show x) (write x) (newline))

(define (primes-below limit)
  (let ((prime (make-vector limit #t)))
    (do ((n 2 (+ n 1))
         (found '() (if (vector-ref prime n) (cons n found) found)))
        ((= n limit) (reverse found))
      (do ((multiple (* n n) (+ multiple n)))
          ((>= multiple limit))
        (vector-set! prime multiple #f)))))
(show (primes-below 40))

;; Large enough to span many cards.
(define table (make-vector 1000 '()))
(define (bucket-of key) (modulo (* key 37) (vector-length table)))
(define (put! key value)
  (vector-set! table (bucket-of key) (cons (cons key value) (vector-ref table (bucket-of key)))))
(define (get key) (cdr (assv key (vector-ref table (bucket-of key)))))

(do ((i 0 (+ i 1))) ((= i 30)) (put! (* i 125) (number->string i)))
(show (map get '(0 1000 3625)))

(define original (vector 1 (list 2) "three"))
(define copy (vector-copy original))
(vector-fill! original (list 'same))
(show (list original copy (eq? (vector-ref original 0) (vector-ref original 2))))
(show (list (vector-map - '#(1 2)) (vector->list (make-vector 2)) (vector) (make-vector 2 (list 1))))
(vector-for-each display copy)
(newline)
