"""Two Hadoop tasks in a row. With local targets, luigi runs them by itself."""

import luigi
from luigi.contrib import hadoop, hdfs


class Step(luigi.Task):
    on_hdfs = luigi.BoolParameter()

    def target(self, name, folder_format=None):
        if self.on_hdfs:
            return hdfs.HdfsTarget(f"/luigi/{name}", format=folder_format)
        return luigi.LocalTarget(f"local/{name}")


class Text(Step):
    def output(self):
        return self.target("text", luigi.format.UTF8 >> hdfs.Plain)

    def run(self):
        with open("in/a", encoding="utf-8") as source, self.output().open("w") as copy:
            copy.write(source.read())


class Counts(Step, hadoop.JobTask):
    def requires(self):
        return Text(self.on_hdfs)

    def output(self):
        return self.target("counts")

    def extra_files(self):
        return [("stop.txt", "lists/stop.txt")]

    def init_mapper(self):
        with open("lists/stop.txt" if self.on_hdfs else "stop.txt", encoding="utf-8") as words:
            self.stop_words = words.read().split()

    def mapper(self, line):
        for word in line.split():
            if word not in self.stop_words:
                self.incr_counter("words", "kept", 1)
                yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    reducer = combiner


class Groups(Step, hadoop.JobTask):
    n_reduce_tasks = 2

    def requires(self):
        return Counts(self.on_hdfs)

    def output(self):
        return self.target("groups")

    def mapper(self, line):
        word, count = line.split("\t")
        yield count, word

    def reducer(self, count, words):
        yield count, ",".join(sorted(words))
