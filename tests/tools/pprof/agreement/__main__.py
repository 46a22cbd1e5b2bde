"""Runs the tests that are named, or all."""

import sys
import unittest

names = sys.argv[1:] or ["outputs_test", "page_test"]
result = unittest.main(None, argv=[sys.argv[0], *names], exit=False, verbosity=2).result
failed = len(result.failures) + len(result.errors)
print(f"{max(0, result.testsRun - len(result.skipped) - failed)} passed, {failed} failed")
sys.exit(not result.wasSuccessful())
