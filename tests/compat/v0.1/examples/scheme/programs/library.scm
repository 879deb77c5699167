;; Numbers, lists and strings.

(define (show . items) (write items) (newline))

(show (+) (+ 1 2) (+ 1 2 3) (- 5) (- 5 7) (- 9 1 2) (*) (* -3 4) (* 2 3 4))
(show (quotient -7 2) (remainder -7 2) (modulo -7 2) (modulo 7 -2) (abs -3) (min 3 1 2) (max 3 4))
(show (+ 1152921504606846974 1) (- -1152921504606846975 1) (* -1073741824 1073741824))
(define (order a b) (list (< a b) (<= a b) (= a b) (>= a b) (> a b)))
(show (order -1 1) (order 2 2) (order 1 -1) (< 1 2 3) (< 1 3 2))
(show (zero? 0) (positive? 0) (negative? -1) (even? -2) (odd? -3) (integer? 'a))
(show (map (lambda (is?) (length (filter is? (list 1 'a "s" '(1) '() '#() car #f #t))))
           (list number? symbol? string? pair? null? list? vector? procedure? boolean? not)))

(show (append) (append '(1) '() '(2 3) 4) (reverse '(1 2 3)) (list-copy '(1)) (make-list 2 'x))
(show (list-ref '(a b c) 2) (list-tail '(a b c) 1) (last-pair '(1 2 . 3)) (list? '(1 . 2)))
(show (cadar '((1 2))) (cdar '((1 2))) (caadr '(1 (2))) (cdadr '(1 (2 3))) (cadddr '(1 2 3 4)))
(show (memq 'c '(a c d)) (member '(1) '(0 (1))) (assq 'z '((a))) (assoc "k" '(("j" 1) ("k" 2))))
(show (map + '(1 2 3) '(10 20)) (fold-left - 0 '(1 2)) (fold-right cons 0 '(1 2)))
(for-each (lambda (a b) (display (* a b))) '(1 2) '(3 4))
(newline)
(show (equal? '(1 #(2 "x")) (list 1 (vector 2 "x"))) (equal? "a" "b") (eq? (list 1) (list 1)))

(define ring (list 1 2 3))
(set-cdr! (cddr ring) ring)
(show (list? ring))

(define greeting (string-append "hello" ", " (symbol->string 'world) (number->string -1)))
(show greeting (string-length greeting) (substring greeting 7 12) (string=? "" (string-append)))
(show (eq? (string->symbol "abc") 'abc) "tab\t\"quoted\"\\")
(display '("two
lines" λ))
(newline)
