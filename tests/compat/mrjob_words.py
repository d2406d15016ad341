"""Two steps with a combiner, counters and sorted values: the words that occur each number of times."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class Words(MRJob):
    SORT_VALUES = True
    FILES = ("stop.txt",)

    def steps(self):
        return [
            MRStep(
                mapper_init=self.read_stop_words,
                mapper=self.split,
                combiner=self.add,
                reducer=self.by_count,
                jobconf={"mapreduce.job.reduces": 3},
            ),
            MRStep(reducer=self.gather, jobconf={"mapreduce.job.reduces": 2}),
        ]

    def read_stop_words(self):
        with open("stop.txt", encoding="utf-8") as words:
            self.stop_words = words.read().split()

    def split(self, _, line):
        for word in line.split():
            if word == "poison":
                raise ValueError("a poisoned line")
            self.increment_counter("words", "stopped" if word in self.stop_words else "kept")
            if word not in self.stop_words:
                yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def by_count(self, word, counts):
        yield sum(counts), word

    def gather(self, count, words):
        self.increment_counter("words", "groups")
        yield count, list(words)


if __name__ == "__main__":
    Words.run()
