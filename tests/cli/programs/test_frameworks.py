# Checks unittest.main, mock, async tests, doctest and argparse, which all look the program up as __main__.
import argparse
import asyncio
import doctest
import io
import unittest
from unittest import mock


def double(n: int) -> int:
    """
    >>> double(2)
    4
    >>> double(None)
    Traceback (most recent call last):
    TypeError: unsupported operand type(s) for *: 'NoneType' and 'int'
    """
    return n * 2


class Plain(unittest.TestCase):
    def test_patch(self) -> None:
        with mock.patch("__main__.double", return_value=0):
            self.assertEqual(double(2), 0)

    def test_fails(self) -> None:
        self.assertEqual(double(2), 5)


class Async(unittest.IsolatedAsyncioTestCase):
    async def test_timeout(self) -> None:
        with self.assertRaises(TimeoutError):
            await asyncio.wait_for(asyncio.sleep(60), 0.01)


result = unittest.main(exit=False, testRunner=unittest.TextTestRunner(io.StringIO())).result
print(result.testsRun, len(result.errors), result.failures[0][1].splitlines()[2].strip())
print(doctest.testmod())
parser = argparse.ArgumentParser(prog="demo")
parser.add_argument("--count", type=int, default=3)
print(parser.parse_args(), parser.format_usage())
