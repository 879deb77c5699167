"""Runs weir-scheme as a user would.

usage: scheme_test.py CASE COMMAND...
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

PROGRAMS = Path(__file__).resolve().parents[2] / "examples/scheme/programs"
SMALL_PROGRAMS = sorted(path for path in PROGRAMS.glob("*.scm") if path.stem != "trees")
COMMAND = sys.argv[2:]
BOTH_MODES = ("jit", "interp")
ALL_MODES = (*BOTH_MODES, "mixed")
COLLECTORS = ("throughput", "low-pause")
MAX_FIXNUM = 2**60 - 1
STRESS = ("--stress", "--heap", "4M")
TRACE_LINE = re.compile(r"^  (in .+, \w+\.scm:\d+|in a coroutine|\.\.\.)$")
STATISTICS = re.compile(
    r"(?P<compiled>\d+) procedures compiled, (?P<young>\d+) young and (?P<full>\d+) full "
    r"collections\n(?P<loaded>\d+) procedures still loaded \((?P<peak>\d+) at most\), "
    r"(?P<code_bytes>\d+) bytes of code, (?P<patched>\d+) sites patched\n")


def run(*arguments, cwd=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, cwd=cwd,
                          encoding="utf-8", errors="replace", check=False)


def run_source(source, *options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.scm").write_bytes(source if isinstance(source, bytes) else source.encode())
        return run(*options, "t.scm", cwd=folder)


def counts_of(result):
    counts = STATISTICS.fullmatch(result.stderr).groupdict()
    return SimpleNamespace(**{name: int(count) for name, count in counts.items()})


def repeat(count, body):
    return f"(do ((i 0 (+ i 1))) ((= i {count})) {body})"


class Case(unittest.TestCase):
    def check_program(self, path, mode, *options):
        """Compares the output with the .out file, and gives the number of collections."""
        result = run("--stats", "--mode", mode, *options, path)
        context = f"{path.name} {mode} {options}: {result.stderr}"
        self.assertEqual(result.returncode, 0, context)
        self.assertEqual(result.stdout, path.with_suffix(".out").read_text("utf-8"), context)
        compiled, young, full = map(int, re.findall(r"\d+", result.stderr))
        self.assertEqual(compiled > 0, mode != "interp", context)
        return young + full

    def count(self, source, output, *options):
        """Checks the output, and gives what --stats and --jit-stats say."""
        result = run_source(source, "--stats", "--jit-stats", *options)
        self.assertEqual((result.returncode, result.stdout), (0, output), (options, result.stderr))
        return counts_of(result)

    def check_output(self, source, output, *options):
        for mode in BOTH_MODES:
            with self.subTest(source=source[:80], mode=mode):
                result = run_source(source, "--mode", mode, *options)
                self.assertEqual((result.returncode, result.stderr, result.stdout), (0, "", output))

    def check_failure(self, source, status, message, *options, modes=BOTH_MODES):
        for mode in modes:
            with self.subTest(source=source[:80], mode=mode):
                result = run_source(source, "--mode", mode, *options)
                first, *trace = result.stderr.splitlines()
                self.assertEqual((result.returncode, first), (status, f"weir-scheme: {message}"))
                for line in trace:
                    self.assertRegex(line, TRACE_LINE)
                if status == 2:
                    self.assertEqual(trace, [])

    def check_trace(self, source, trace, *options):
        """Each item of `trace` is a line, or a procedure's name and a line number of t.scm."""
        expected = [f"  {item}" if isinstance(item, str) else f"  in {item[0]}, t.scm:{item[1]}"
                    for item in trace]
        for mode in ALL_MODES:
            with self.subTest(source=source[:80], mode=mode):
                result = run_source(source, "--mode", mode, *options)
                self.assertEqual((result.returncode, result.stderr.splitlines()[1:]), (1, expected))

    def check_syntax_error(self, source, message, line=1):
        self.check_failure(source, 2, f"t.scm:{line}: syntax error: {message}", modes=["jit"])


class Programs(Case):
    def test_every_mode(self):
        self.assertGreaterEqual(len(SMALL_PROGRAMS), 7)
        for path in SMALL_PROGRAMS:
            for mode in ALL_MODES:
                self.check_program(path, mode)


class ProgramsUnderStress(Case):
    def test_every_mode(self):
        for path in SMALL_PROGRAMS:
            for mode in ALL_MODES:
                self.assertGreater(self.check_program(path, mode, "--stress", "--heap", "4M"), 100)

    def test_every_barrier(self):
        for options in (["--barrier", "card-cond"], ["--barrier", "g1"],
                        ["--collector", "low-pause"]):
            self.check_program(PROGRAMS / "destruc.scm", "jit", "--stress", "--heap", "4M", *options)

    def test_code_and_stacks_with_low_pauses(self):
        for name in ("eval.scm", "coroutines.scm", "escapes.scm"):
            for mode in ALL_MODES:
                self.check_program(PROGRAMS / name, mode, *STRESS, "--collector", "low-pause")


class Collections(Case):
    def test_a_small_heap_collects_by_itself(self):
        for collector, mode in (("throughput", "jit"), ("throughput", "interp"),
                                ("low-pause", "jit")):
            options = ("--heap", "8M", "--collector", collector)
            self.assertGreater(self.check_program(PROGRAMS / "trees.scm", mode, *options), 2)


class TailCalls(Case):
    def test_take_no_stack(self):
        for mode in ALL_MODES:
            self.check_program(PROGRAMS / "tail_calls.scm", mode, "--stack", "256K")

    def test_through_a_procedure_too_large_to_compile(self):
        source = f"""(define (large n) (if (= n 0) (+ {'1 ' * 2000}) (small (- n 1))))
                     (define (small n) (large n))
                     (display (small 20000))"""
        self.check_output(source, "2000", "--stack", "256K")


class Eval(Case):
    # Each turn makes code that calls a global, and a constant that refers to its own closure.
    KNOTS = """(define (id x) x)
               (define (knot) (eval '(let ((cell '(#f)))
                                       (set-car! cell (lambda () (id cell)))
                                       (car cell))))
               (define (turn) (let ((f (knot))) (f) (f) (f)))"""
    # Expanding this takes a megabyte of native memory, and next to nothing of the heap.
    LARGE = "(define large (list 'lambda '() (cons '+ (make-list 5000 1))))"
    GARBAGE = "(define (garbage) " + repeat(40, "(make-vector 5000)") + ")"

    def test_leaves_nothing_loaded(self):
        for collector in COLLECTORS:
            for mode in ALL_MODES:
                few, many = (self.count(self.KNOTS + repeat(turns, "(turn)") + "(id 0)", "",
                                        "--mode", mode, "--collector", collector)
                             for turns in (5, 60))
                self.assertEqual((many.loaded, many.code_bytes), (few.loaded, few.code_bytes))
                self.assertEqual(many.compiled > few.compiled + 50, mode != "interp")

    def test_native_memory_brings_collections(self):
        for collector in COLLECTORS:
            counts = self.count(self.LARGE + repeat(150, "(eval large)"), "",
                                "--mode", "interp", "--collector", collector)
            self.assertLess(counts.peak - counts.loaded, 150)  # of the 300 that were made

    def test_running_code_survives_without_its_closure(self):
        source = self.GARBAGE + """
            (define (g a b) 'stale)
            (eval '(define (f now?)
                     (when now? (set! f #f) (garbage) (eval '(set! g list)))
                     (g "a" '(b))))
            (f #f) (f #f) (display (f #t))"""
        for collector in COLLECTORS:
            for mode in ALL_MODES:
                counts = self.count(source, "(a (b))", "--mode", mode, "--collector", collector,
                                    "--heap", "1M")
                self.assertGreater(counts.young + counts.full, 0)

    def test_a_full_code_space_is_collected(self):
        for collector in COLLECTORS:
            counts = self.count(self.KNOTS + repeat(150, "(turn)"), "",
                                "--jit-space", "32K", "--collector", collector)
            self.assertGreater(counts.compiled, 300)
            self.assertGreater(counts.full, 0)

    def test_what_does_not_fit_is_interpreted(self):
        source = """(define kept (map (lambda (i) (eval (list 'lambda '() (list 'abs i)))) (iota 200)))
                    (display (apply + (map (lambda (f) (f)) kept)))"""
        self.assertLess(self.count(source, "19900", "--jit-space", "1").compiled, 400)

    def test_tail_calls_take_no_stack(self):
        source = """(define (down n) (if (= n 0) 'done (eval (list 'down (- n 1)))))
                    (display (down 1000))"""
        self.check_output(source, "done", "--stack", "64K")
        source = """(define (down n) (if (= n 0) 'done (cdr n)))
                    (down 0)
                    (eval '(define (cdr n) (down (- n 1))))
                    (display (down 50000))"""
        self.check_output(source, "done", "--stack", "256K")

    def test_a_program_may_define_its_own(self):
        self.check_output("(define (eval x y z) (+ x y z)) (display (eval 1 2 3))", "6")
        self.check_output("(define (f eval) (eval '(1))) (display (f car))", "1")

    def test_an_environment_is_ignored(self):
        self.check_output("(display (eval '(+ 1 2) '()))", "3")

    def test_bad_input(self):
        too_large = "eval: the datum is circular, or too large"
        too_deep = "eval: the datum is circular, or nested more than 1000 deep"
        for source, message in [
            ("(eval)", "eval: expected at least 1 argument, got 0"),
            ("(eval '(+ 1 . 2))", "syntax error: a dot in an expression"),
            ("(eval '())", "syntax error: () is not an expression; write '()"),
            ("(eval '(if))", "syntax error: expected (if test then [else])"),
            ("(eval '(lambda #(x) x))", "syntax error: expected a variable's name"),
            ("(eval '(car 5))", "car: expected a pair, got 5"),
            ("(eval 'nowhere)", "unbound variable: nowhere"),
            ("(eval (list car 1))", "eval: a procedure cannot be a literal: #<procedure car>"),
            ("(eval (vector car))", "eval: a procedure cannot be a literal: #<procedure car>"),
            ("(define x (list '+ 1)) (set-cdr! (cdr x) x) (eval x)", too_large),
            ("(eval (do ((i 0 (+ i 1)) (x 0 (list x x))) ((= i 100) x)))", too_large),
            ("(define x (list 1)) (set-car! x x) (eval x)", too_deep),
            ("(define x (vector 1)) (vector-set! x 0 x) (eval x)", too_deep),
            ("(eval (do ((i 0 (+ i 1)) (x 0 (list '- x))) ((= i 2000) x)))", too_deep),
        ]:
            self.check_failure("\n" + source, 1, f"t.scm:2: {message}")
        self.check_failure("(define (f) (+ 1 (eval '(f)))) (f)", 1, Limits.OVERFLOW, "--stack", "16K")


class CallSites(Case):
    CALLER = "(define (f x) 1) (define (call) (+ 0 (f 0))) (define (jump) (f 0)) (call) (jump)"

    def test_calls_patch_nothing_once_they_are_linked(self):
        few, many = (self.count(self.CALLER + repeat(turns, "(call) (jump)"), "")
                     for turns in (1, 100))
        self.assertGreater(few.patched, 0)
        self.assertEqual(many.patched, few.patched)

    def test_a_redefinition_patches_each_caller(self):
        source = self.CALLER + "(define (g x) 2) (g 0) (define {} g) (display (list (call) (jump)))"
        self.assertEqual(self.count(source.format("f"), "(2 2)").patched,
                         self.count(source.format("h"), "(1 1)").patched + 2)

    def test_a_global_that_keeps_changing_is_patched_no_more(self):
        source = self.CALLER + "(define (g x) 2) (define h f) (define sum 0)"
        turn = "(set! f g) (set! sum (+ sum (call))) (set! f h) (set! sum (+ sum (jump)))"
        for mode in ("jit", "mixed"):
            few, many = (self.count(source + repeat(turns, turn) + "(display sum)", str(3 * turns),
                                    "--mode", mode) for turns in (20, 500))
            self.assertEqual(many.patched, few.patched)

    def test_tail_calls_take_no_stack_after_that(self):
        source = """(define (ping n) (if (= n 0) 'done (pong (- n 1))))
                    (define (pong n) (set! pong pong) (set! ping ping) (ping n))
                    (display (ping 50000))"""
        self.check_output(source, "done", "--stack", "256K")

    def test_the_callee_is_chosen_before_its_arguments(self):
        source = """(define (f x) 1)
                    (define (call) (list (f (set! f (lambda (x) 2)))))
                    (define (jump) (f (set! f car)))
                    (f 0) (display (list (call) (jump)))"""
        self.check_output(source, "((1) 2)")

    def test_a_wrong_callee_has_its_message(self):
        for value, message in [("5", "not a procedure: 5"),
                               ("car", "car: expected a pair, got 0"),
                               ("call", "call: expected 0 arguments, got 1")]:
            for caller in ("call", "jump"):
                self.check_failure(f"{self.CALLER} (set! f {value}) ({caller})", 1,
                                   f"t.scm:1: {message}")

    def test_dead_callers_are_not_patched(self):
        for collector in COLLECTORS:
            source = ("(define (f) 1) (f)" + repeat(30, "(eval '(f))") +
                      "(cons 0 0) (set! f list) (display (eval '(f)))")
            counts = self.count(source, "()", "--stress", "--heap", "4M", "--collector", collector)
            self.assertLess(counts.patched, 15)


class Coroutines(Case):
    START = "(define (start thunk) (let ((c (make-coroutine thunk))) (resume c) c))"
    TOO_MANY = "t.scm:1: resume: too many coroutines; --heap raises the limit"

    def test_bad_use(self):
        for source, message in [
            ("(define c (make-coroutine list)) (resume c) (resume c)",
             "resume: the coroutine has finished"),
            ("(define c (make-coroutine (lambda () (resume c)))) (resume c)",
             "resume: the coroutine is running"),
            ("(define a (make-coroutine (lambda () (resume b))))"
             "(define b (make-coroutine (lambda () (resume a)))) (resume a)",
             "resume: the coroutine is running"),
            ("(yield 1)", "yield: no coroutine is running"),
            ("(resume (make-coroutine yield)) (yield 1)", "yield: no coroutine is running"),
            ("(resume car)", "resume: expected a coroutine, got #<procedure car>"),
            ("(coroutine-done? 1)", "coroutine-done?: expected a coroutine, got 1"),
            ("(make-coroutine 1)", "make-coroutine: expected a procedure, got 1"),
            ("(make-coroutine (make-coroutine list))",
             "make-coroutine: expected a procedure, got #<coroutine>"),
            ("(make-coroutine car)",
             "make-coroutine: expected a procedure of no arguments, got #<procedure car>"),
            ("((make-coroutine list))", "not a procedure: #<coroutine>"),
            ("(eval (make-coroutine list))", "eval: a coroutine cannot be a literal"),
        ]:
            self.check_failure("\n" + source, 1, f"t.scm:2: {message}", modes=ALL_MODES)

    def test_deep_recursion(self):
        source = """(define (f n) (if (= n 0) (begin (yield) '()) (cons n (f (- n 1)))))
                    (define c (make-coroutine (lambda () (length (f {})))))
                    (resume c) (display (resume c))"""
        self.check_output(source.format(10000), "10000", "--stack", "1G")
        for options in ([], ["--stack", "256K"]):
            self.check_failure(source.format(-1), 1, Limits.OVERFLOW, *options, modes=ALL_MODES)

    def test_the_resumer_gets_its_own_limit_back(self):
        source = self.START + "(start yield) (start list) (define (f n) (+ 1 (f n))) (f 0)"
        self.check_failure(source, 1, Limits.OVERFLOW, "--stack", "1M")

    def test_too_many_live_ones(self):
        for source in (self.START + "(do ((all '() (cons (start yield) all))) (#f))",
                       "(define (f) (resume (make-coroutine f))) (f)"):
            for collector in COLLECTORS:
                self.check_failure(source, 1, self.TOO_MANY, "--heap", "2M", "--stack", "1M",
                                   "--collector", collector)

    def test_abandoned_ones_are_freed(self):
        # This heap allows 1,024 stacks. Each coroutine's own frames refer to it.
        source = """(define (abandon i)
                      (letrec ((c (make-coroutine (lambda () (list (yield i) c))))) (resume c)))
                    (display (do ((i 0 (+ i 1)) (sum 0 (+ sum (abandon i)))) ((= i 3000) sum)))"""
        for collector in COLLECTORS:
            self.check_output(source, str(sum(range(3000))), "--heap", "2M", "--stack", "1M",
                              "--collector", collector)

    def test_finished_ones_keep_no_stack(self):
        source = self.START + "(display (length (map (lambda (i) (start list)) (iota 3000))))"
        self.check_output(source, "3000", "--heap", "2M", "--stack", "16M")

    def test_deep_ones_bring_collections_sooner(self):
        source = (self.START + "(define (f n) (if (= n 0) (yield) (+ 1 (f (- n 1)))))" +
                  repeat(100, "(start (lambda () (f {})))"))
        shallow, deep = (self.count(source.format(depth), "", "--mode", "interp", "--stack", "256M")
                         for depth in (1, 3000))
        self.assertGreater(deep.young + deep.full, shallow.young + shallow.full)

    def test_suspended_frames_outlast_many_collections(self):
        source = self.START + """
            (define (sum-inputs)
              (let next ((kept '()))
                (let ((input (yield)))
                  (if input (next (cons input kept)) (apply + (map car kept))))))
            (define all (map (lambda (i) (start sum-inputs)) (iota 100)))
            """ + repeat(100, "(for-each (lambda (c) (resume c (list i)) (make-vector 500)) all)")
        source += "(display (apply + (map (lambda (c) (resume c #f)) all)))"
        for collector in COLLECTORS:
            for mode in ALL_MODES:
                counts = self.count(source, str(100 * sum(range(100))), "--heap", "8M",
                                    "--mode", mode, "--collector", collector)
                self.assertGreater(counts.young + counts.full, 2)


class Escapes(Case):
    def test_bad_use(self):
        expired = "continuation: it has expired, since its call/ec has returned"
        foreign = "continuation: it belongs to another coroutine"
        for source, message in [
            ("((call/ec (lambda (k) k)) 1)", expired),
            ("((call/ec (lambda (outer) (call/ec (lambda (inner) (outer inner))))) 1)", expired),
            # A later extent lies at the same address.
            ("(define (f k) (call/ec (lambda (new) (if k (k 1) new)))) (f (f #f))", expired),
            ("(call/ec (lambda (k) (resume (make-coroutine k))))", foreign),
            ("((resume (make-coroutine (lambda () (call/ec yield)))) 1)", foreign),
            ("((resume (make-coroutine (lambda () (call/ec (lambda (k) k))))) 1)", foreign),
            ("(resume (make-coroutine (lambda () (call/ec (lambda (k) (resume (make-coroutine k)))))))",
             foreign),
            ("(call/ec 1)", "call/ec: expected a procedure, got 1"),
            ("(call/ec cons)", "cons: expected 2 arguments, got 1"),
            ("(call/ec (lambda (k) (k 1 2)))", "continuation: expected at most 1 argument, got 2"),
        ]:
            self.check_failure("\n" + source, 1, f"t.scm:2: {message}", modes=ALL_MODES)

    def test_leave_nothing_on_the_stack(self):
        source = """(define (f n k) (if (= n 0) (k 1) (+ 1 (f (- n 1) k))))
                    (display (do ((i 0 (+ i 1)) (sum 0 (+ sum (call/ec (lambda (k) (f 5 k))))))
                                 ((= i 5000) sum)))"""
        self.check_output(source, "5000", "--stack", "256K")

    def test_over_compiled_frames_to_an_extent_from_before_any_code(self):
        source = """(define (f n k) (if (= n 0) (k (list 'out)) (cons n (f (- n 1) k))))
                    (display (list (list 'kept) (call/ec (lambda (k) (f 9 k))) (list 'new)))"""
        for collector in COLLECTORS:
            counts = self.count(source, "((kept) (out) (new))", "--mode", "mixed", *STRESS,
                                "--collector", collector)
            self.assertGreater(counts.compiled, 0)

    def test_endless_nesting(self):
        self.check_failure("(define (f k) (call/ec f)) (f 0)", 1, Limits.OVERFLOW, "--stack", "256K")


class Failures(Case):
    def test_each_has_its_message(self):
        for source, message in [
            ("(car 5)", "car: expected a pair, got 5"),
            ("(cdr '())", "cdr: expected a pair, got ()"),
            ("(set-car! \"s\" 1)", 'set-car!: expected a pair, got "s"'),
            ("(set-cdr! '#(1) 1)", "set-cdr!: expected a pair, got #(1)"),
            ("(+ 1 'a)", "+: expected a number, got a"),
            ("(if (< '(1) 2) 1 2)", "<: expected a number, got (1)"),
            (f"(+ {MAX_FIXNUM} 1)", "+: fixnum overflow"),
            (f"(- {-MAX_FIXNUM} 2)", "-: fixnum overflow"),
            ("(* 1073741824 1073741824)", "*: fixnum overflow"),
            (f"(quotient {-MAX_FIXNUM - 1} -1)", "quotient: fixnum overflow"),
            ("(remainder 1 0)", "remainder: division by zero"),
            ("(vector-ref (vector 1) 1)", "vector-ref: index 1 is out of range"),
            ("(vector-set! (vector 1) -1 0)", "vector-set!: index -1 is out of range"),
            ("(vector-ref (vector 1) #f)", "vector-ref: expected a number, got #f"),
            ("(vector-ref \"s\" 0)", 'vector-ref: expected a vector, got "s"'),
            ("(make-vector -1)", "make-vector: the length is negative"),
            ("(substring \"abc\" 2 1)", "substring: index 2 is out of range"),
            ("(define (f x) x) (f 1) (f 1 2)", "f: expected 1 argument, got 2"),
            ("(define (f x y . z) x) (f 1 2) (f 1)", "f: expected at least 2 arguments, got 1"),
            ("(car)", "car: expected 1 argument, got 0"),
            ("(list (5 1))", "not a procedure: 5"),
            ("(apply + 1)", "apply: expected a list, got 1"),
            ("(apply + (iota 70000))", "apply: too many arguments"),
            ("(list nowhere)", "unbound variable: nowhere"),
            ("(set! nowhere 1)", "unbound variable: nowhere"),
            ("(letrec ((a b) (b 1)) a)", "b is used before its definition"),
            ("(error \"bad\\nthing:\" '(1 \"s\"))", 'error: bad?thing: (1 "s")'),
        ]:
            self.check_failure("\n" + source, 1, f"t.scm:2: {message}")

    def test_earlier_output_is_kept(self):
        self.assertEqual(run_source("(display 1) (car 1) (display 2)").stdout, "1")


class Traces(Case):
    def test_newest_first(self):
        source = """(define (inner x) (+ 1 (car x)))
                    (define (middle x)
                      (list (inner x)))
                    (define (outer x) (if (middle x) 1 2))
                    (middle '(1)) (middle '(1)) (middle '(1))
                    (display
                      (outer 5))"""
        trace = [("inner", 1), ("middle", 3), ("outer", 4), ("top level", 7)]
        self.check_trace(source, trace)
        self.check_trace(source, trace, *STRESS)
        self.check_trace(source + " eval", trace)  # which changes how primitives are inlined

    def test_starts_where_the_error_is(self):
        for body in ("(car x)", "(list (car x))", "(if (< 'a x) 1 2)", "(error 'no)", "nowhere",
                     "(list (error 'no))", "(set! nowhere 1)", "(x)", "(list (x))", "(g)",
                     "(list (g))", "(apply car (list x))", "(letrec ((a b) (b 1)) a)"):
            source = f"(define (g y) y) (g 1) (g 1) (g 1)\n(define (f x) {body})\n(f 5)"
            self.check_trace(source, [("f", 2), ("top level", 3)])

    def test_a_tail_call_leaves_no_frame(self):
        source = "(define (f) (car 1))\n(define (g) (f))\n(define (h) (list (g)))\n(h)"
        self.check_trace(source, [("f", 1), ("h", 3), ("top level", 4)])

    def test_interpreted_frames_between_compiled_ones(self):
        source = f"""(define (large n) (+ (small n) {'1 ' * 2000}))
                     (define (small n) (if (= n 0) (car n) (list (large (- n 1)))))
                     (small 3)"""
        self.check_trace(source, [("small", 2), ("large", 1)] * 3 + [("small", 2), ("top level", 3)])

    def test_through_the_prelude(self):
        traces = {run_source("(map (lambda (x) (cadr x)) '(1))", "--mode", mode).stderr
                  for mode in ALL_MODES}
        self.assertEqual(len(traces), 1)
        self.assertRegex(traces.pop(), r"\n  in cadr, prelude.scm:\d+\n  in map, prelude.scm:\d+\n")

    def test_through_eval(self):
        self.check_trace("(eval '(define (f) (list (eval '(list (car 1))))))\n(f)",
                         [("top level", 1), ("f", 1), ("top level", 2)], *STRESS)
        self.check_trace("(eval '(eval '(if)))", [("top level", 1)], *STRESS)

    def test_through_coroutines_and_extents(self):
        source = """(define (f k) (yield) (list (car 1)))
                    (define inner (make-coroutine (lambda () (list (call/ec f)))))
                    (define (g) (resume inner) (list (resume inner)))
                    (resume (make-coroutine g))"""
        self.check_trace(source, [("f", 1), ("lambda", 2), "in a coroutine", ("g", 3),
                                  "in a coroutine", ("top level", 4)], *STRESS)

    def test_a_deep_one_keeps_its_ends(self):
        source = "(define (f n) (if (= n 0) (car n)\n(+ 1 (f (- n 1)))))\n(f {})"
        self.check_trace(source.format(19), [("f", 1), *[("f", 2)] * 19, ("top level", 3)])
        oldest = ["...", *[("f", 2)] * 9, ("top level", 3)]
        self.check_trace(source.format(20), [("f", 1), *[("f", 2)] * 9, *oldest])
        self.check_trace(source.format(-1), [("f", 2)] * 10 + oldest, "--stack", "256K")

    def test_heap_exhaustion(self):
        self.check_trace("(define (grow x) (grow (cons x x)))\n(grow 0)",
                         [("grow", 1), ("top level", 2)], "--heap", "1M")


class Limits(Case):
    OVERFLOW = "stack overflow; --stack raises the limit"
    EXHAUSTED = "out of memory; --heap raises the limit"
    DEEP = "(define deep (do ((i 0 (+ i 1)) (x '() (cons x '()))) ((= i 50000) x)))"

    def test_stack_overflow(self):
        for source in ("(define (f n) (+ 1 (f n))) (f 0)",
                       "(define (f x) (map f (list x))) (f 0)",
                       self.DEEP + "(display deep)",
                       f"(and {'1 ' * 50000})"):
            self.check_failure(source, 1, self.OVERFLOW, "--stack", "256K")

    def test_deep_recursion_within_the_limit(self):
        source = "(define (f n) (if (= n 0) '() (cons n (f (- n 1))))) (display (length (f 20000)))"
        self.check_output(source, "20000", "--stack", "256M")  # a sanitizer makes frames larger

    def test_heap_exhaustion(self):
        for source in ("(do ((x '() (cons x x))) (#f))",
                       "(define (f g) (f (lambda () g))) (f 0)",
                       "(make-vector 10000000)",
                       f"(make-vector {MAX_FIXNUM})",
                       "(do ((s \"s\" (string-append s s))) (#f))"):
            self.check_failure(source, 1, self.EXHAUSTED, "--heap", "4M")
        self.check_failure("(do ((x '() (cons x x))) (#f))", 1, self.EXHAUSTED,
                           "--heap", "4M", "--collector", "low-pause")

    def test_circular_and_huge_values(self):
        ring = "(define x (list 1 1 1)) (set-cdr! (cddr x) (cdr x))"
        shared = "(define x (do ((i 0 (+ i 1)) (x 0 (cons x x))) ((= i 100) x)))"
        for source in (ring, shared):
            self.check_failure(source + "(display x)", 1,
                               "the value is circular, or too large to print", "--heap", "256K")
        self.check_failure(ring + "(+ x 1)", 1, f"t.scm:1: +: expected a number, got ({'1 ' * 29}1...")
        self.check_failure(self.DEEP + "(deep)", 1, f"t.scm:1: not a procedure: {'(' * 60}...")


class Reading(Case):
    def test_files_from_other_editors(self):
        source = '; a comment\n(display "a\nb")\n(display\t(+ 1\u00a02))'
        for variant in ("\ufeff" + source, source.replace("\n", "\r\n"), source.replace("\n", "\r")):
            self.check_output(variant, "a\nb3")
        self.check_output("", "")
        self.check_syntax_error("1\r\n\r\n)", "unexpected )", line=3)
        self.check_syntax_error(source.encode("utf-16"), "a NUL byte; save the file as UTF-8 text")

    def test_nesting(self):
        self.check_output(f"(display {'(- ' * 990}1{')' * 991}", "1")
        for opener in ("(", "#(", "'", "#;"):
            self.check_syntax_error(opener * 100000, "nested more than 1000 deep")

    def test_syntax_errors(self):
        for source, message in [
            ("(display 1\n\n", "this list is never closed"),
            ("(a]", "unexpected ]"),
            ("\"abc\\", "this string is never closed"),
            ("#| a", "this comment is never closed"),
            ("'", "unexpected end of file"),
            ("\"\\q\"", "unknown escape \\q"),
            ("'(1 . 2 3)", "only one datum may follow a dot"),
            ("'(. 2)", "unexpected ."),
            ("1.5", "1.5 is not a whole number"),
            (str(MAX_FIXNUM + 1), f"{MAX_FIXNUM + 1} does not fit in a fixnum"),
            ("#\\a", "#\\a is not supported"),
            ("\x1b[32m", "a control character"),
            ("`a", "quasiquote is not supported"),
            ("()", "() is not an expression; write '()"),
            ("(f . x)", "a dot in an expression"),
            ("(if)", "expected (if test then [else])"),
            ("(let ((x)) x)", "expected (name value)"),
            ("(let loop ())", "a body must end with an expression"),
            ("(lambda (x x) x)", "x is bound twice"),
            ("(lambda (1) 1)", "expected a variable's name"),
            ("(define () 1)", "expected a variable's name"),
            ("(define x)", "expected (define name value)"),
            ("(if 1 (define x 1))", "define belongs at top level or in a body"),
            ("(cond (else 1) (2))", "else must be the last clause"),
            ("(list if)", "if is a keyword, not a variable"),
        ]:
            self.check_syntax_error(source, message)


class Usage(Case):
    def test_bad_arguments(self):
        program = PROGRAMS / "deriv.scm"
        for arguments, words in [
            ([], "expected one FILE"),
            ([PROGRAMS / "missing.scm"], "missing.scm: No such file"),
            ([PROGRAMS], "Is a directory"),
            (["--mode", "fast", program], "--mode"),
            (["--collector", "none", program], "low-pause"),
            (["--heap", "lots", program], "--heap"),
            (["--collector", "low-pause", "--barrier", "card", program], "barrier"),
            (["--jit-space", "lots", program], "--jit-space"),
            (["--jit-space", "1T", program], "code space"),
            (["--fast", program], "--fast"),
            ([program, "--heap"], "--heap needs a value"),
        ]:
            with self.subTest(arguments=arguments):
                result = run(*arguments)
                self.assertEqual((result.returncode, result.stderr.count("\n")), (2, 1))
                self.assertIn(words, result.stderr)

    def test_names_in_any_letter_case(self):
        for mode, compiles in (("JIT", True), ("Interp", False), ("MIXED", True)):
            result = run_source("(define (f n) (if (= n 0) 7 (+ 0 (f (- n 1))))) (display (f 9))",
                                "--stats", "--mode", mode, "--collector", "Low-Pause",
                                "--barrier", "G1-LEAN")
            self.assertEqual((result.returncode, result.stdout), (0, "7"), result.stderr)
            self.assertEqual(int(re.search(r"\d+", result.stderr)[0]) > 0, compiles, result.stderr)

    def test_sizes(self):
        for size in ("96m", "96MiB", "0.5G"):
            self.check_program(PROGRAMS / "deriv.scm", "interp", "--heap", size)

    def test_help(self):
        result = run("--help")
        self.assertEqual(result.returncode, 0)
        self.assertIn("--stress", result.stdout)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:2])
