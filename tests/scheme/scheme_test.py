"""Runs weir-scheme as a user would.

usage: scheme_test.py CASE COMMAND...
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[2] / "examples/scheme/programs"
SMALL_PROGRAMS = sorted(path for path in PROGRAMS.glob("*.scm") if path.stem != "trees")
COMMAND = sys.argv[2:]
BOTH_MODES = ("jit", "interp")
ALL_MODES = (*BOTH_MODES, "mixed")
MAX_FIXNUM = 2**60 - 1


def run(*arguments, cwd=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, cwd=cwd,
                          encoding="utf-8", errors="replace", check=False)


def run_source(source, *options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.scm").write_bytes(source if isinstance(source, bytes) else source.encode())
        return run(*options, "t.scm", cwd=folder)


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

    def check_output(self, source, output, *options):
        for mode in BOTH_MODES:
            with self.subTest(source=source[:80], mode=mode):
                result = run_source(source, "--mode", mode, *options)
                self.assertEqual((result.returncode, result.stderr, result.stdout), (0, "", output))

    def check_failure(self, source, status, message, *options, modes=BOTH_MODES):
        for mode in modes:
            with self.subTest(source=source[:80], mode=mode):
                result = run_source(source, "--mode", mode, *options)
                self.assertEqual((result.returncode, result.stderr),
                                 (status, f"weir-scheme: {message}\n"))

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
