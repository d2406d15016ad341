"""Whole files as input, which each task fetches with `hadoop fs`: the size of each."""

import os

from mrjob.job import MRJob


class Sizes(MRJob):
    def mapper_raw(self, path, uri):
        yield os.path.basename(uri), os.path.getsize(path)


if __name__ == "__main__":
    Sizes.run()
