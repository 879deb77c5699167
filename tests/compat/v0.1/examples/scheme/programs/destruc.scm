;; Destructive list operations: old pairs keep being pointed at new ones, which is what the write
;; barrier is for.

(define (reverse! items)
  (let flip ((items items) (done '()))
    (if (null? items)
        done
        (let ((rest (cdr items)))
          (set-cdr! items done)
          (flip rest items)))))

(define (append! front back)
  (if (null? front) back (begin (set-cdr! (last-pair front) back) front)))

;; Cuts a row after its first half, and gives the second.
(define (cut! row)
  (let* ((last (list-tail row (- (quotient (length row) 2) 1)))
         (back (cdr last)))
    (set-cdr! last '())
    back))

;; Each cell of a row holds a list of one number. This replaces the list with a new one.
(define (bump! row amount)
  (do ((cell row (cdr cell)))
      ((null? cell))
    (set-car! cell (cons (+ (caar cell) amount) '()))))

;; Each row hands its second half, reversed, to the next.
(define (shuffle! rows round)
  (do ((rest rows (cdr rest))
       (carried '() (let ((back (reverse! (cut! (car rest)))))
                      (set-car! rest (append! carried (car rest)))
                      back)))
      ((null? rest) (append! (car rows) carried))
    (bump! (car rest) round)))

(define rows (map (lambda (r) (map (lambda (c) (list (+ (* 10 r) c))) (iota 4))) (iota 3)))

(do ((round 1 (+ round 1)))
    ((> round 6))
  (shuffle! rows round))

(for-each (lambda (row) (display (map car row)) (newline)) rows)
