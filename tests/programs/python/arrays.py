"""A NumPy job. Usage: arrays.py SECONDS"""

import sys
import time

import numpy

random = numpy.random.default_rng(1)


def multiply(matrix):
    return matrix @ matrix


def order(values):
    values.copy().sort()


def transform(values):
    return numpy.sin(values)


def main():
    matrix, values = random.random((200, 200)), random.random(60000)
    while time.thread_time() < float(sys.argv[1]):
        multiply(matrix)
        order(values)
        transform(values)


main()
