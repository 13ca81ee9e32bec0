"""Jobs for mrjob and keyfold alike. JOB names one. None depends on how input is split."""

import os
import re
import sys
from collections import Counter, namedtuple

from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep

Point = namedtuple("Point", "x y")


class Words(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield word.lower(), 1

    def reducer(self, word, counts):
        yield word, sum(counts)


class Combined(Words):
    combiner = Words.reducer


class Lines(MRJob):
    def mapper(self, _, line):
        yield line, (len(line), line.upper())


class Mean(MRJob):
    def mapper(self, _, line):
        fields = line.split(",")
        if len(fields) == 3:
            yield (fields[0], int(fields[1]) % 2), (float(fields[2]), 1)

    def combiner(self, key, parts):
        total = count = 0
        for some, n in parts:
            total += some
            count += n
        yield key, (total, count)

    def reducer(self, key, parts):
        for _, (total, count) in self.combiner(key, parts):
            yield key, {"mean": total / count, "count": count}


class FloatsInOrder(MRJob):
    def mapper(self, _, line):
        yield len(line) % 3, len(line) / 7 * 1e-7

    def reducer(self, key, values):
        yield key, sum(values)


class Extremes(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield len(word) / 4, word

    def reducer(self, key, words):
        yield key * 1e20, max(words)


class ValuesInOrder(MRJob):
    def mapper(self, _, line):
        yield line[:1], (len(line), line)

    def reducer(self, key, values):
        yield key, repr(list(values))


class ThroughJson(MRJob):
    def mapper(self, _, line):
        n = len(line)
        for key in None, True, n + 5, -n - 0.5, (n, "x"), [n, [1.5]], {"a": n}, "null", 10**30:
            yield key, [Point(n, ()), {1: (2,), None: 3}, Counter("aab"), float("inf")][n % 4]

    def reducer(self, key, values):
        yield repr(key), repr(list(values))


class ChangedAfterwards(MRJob):
    def mapper(self, _, line):
        seen = []
        for word in line.split():
            seen.append(word)
            yield len(seen), seen

    def reducer(self, key, values):
        yield key, sorted(values)[:3]


class Returning(MRJob):
    def mapper(self, _, line):
        return [[word, 1] for word in line.split()] or None

    def reducer(self, key, values):
        return ((key, len(list(values))),) if key < "m" else None


class SortedValues(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        yield len(line) % 2, 12 - len(line)

    def reducer(self, key, values):
        yield key, list(values)


class ShapeChangingCombiner(Words):
    def combiner(self, word, counts):
        yield word[:1], (len(list(counts)), word)

    def reducer(self, initial, parts):
        yield initial, sum(count for count, _ in parts)


class EveryHook(MRJob):
    def mapper_init(self):
        self.seen = Counter()

    def mapper(self, _, line):
        self.seen.update(line)

    def mapper_final(self):
        yield from self.seen.items()

    def combiner_init(self):
        self.kept = []

    def combiner(self, key, values):
        assert not hasattr(self, "seen")
        self.kept.append((key, sum(values)))

    def combiner_final(self):
        return self.kept

    reducer_init, reducer, reducer_final = combiner_init, combiner, combiner_final


class ManySteps(Words):
    def flip(self, word, count):
        yield (count, len(word)), word

    def shown(self, key, value):
        yield repr(key), value

    def gather(self, key, words):
        self.increment_counter("gathered", "keys")
        yield (key,), sorted(words)

    def steps(self):
        return [
            MRStep(mapper=self.mapper),
            MRStep(reducer=self.reducer),
            MRStep(mapper=self.flip),
            MRStep(mapper=self.shown, reducer=self.gather),
            MRStep(reducer=self.gather),
            MRStep(combiner=self.gather),
        ]


class OnlyAReducer(MRJob):
    def reducer(self, key, lines):
        yield key, sorted(lines)


class Pickles(MRJob):
    INTERNAL_PROTOCOL, OUTPUT_PROTOCOL = protocol.PickleProtocol, protocol.ReprProtocol

    def mapper(self, _, line):
        yield len(line) % 5, Point(line, {len(line)})

    def reducer(self, key, points):
        yield (key,), [point.x for point in points]


class Bytes(MRJob):
    INPUT_PROTOCOL = protocol.BytesValueProtocol
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.BytesProtocol

    def mapper(self, _, line):
        yield line[-1:], line[:5] or None

    def reducer(self, key, values):
        yield key, b"|".join(value or b"?" for value in values)


class Texts(MRJob):
    INPUT_PROTOCOL, INTERNAL_PROTOCOL = protocol.RawProtocol, protocol.ReprProtocol
    OUTPUT_PROTOCOL = protocol.RawValueProtocol

    def mapper(self, key, value):
        yield (value is None,), key

    def reducer(self, key, values):
        yield None, f"{key} {max(values)}"


class Csv:
    def read(self, line):
        return line.decode("latin-1").partition(",")[::2]

    def write(self, key, value):
        return f"{key},{value}".encode()


class OwnProtocol(MRJob):
    INPUT_PROTOCOL = Csv

    def output_protocol(self):
        return Csv()

    def reducer(self, key, values):
        yield len(key), len(list(values))


class PickedProtocols(Words):
    def pick_protocols(self, step_num, step_type):
        read, write = super().pick_protocols(step_num, step_type)
        return (
            (protocol.BytesProtocol().read, Csv().write)
            if step_type == "reducer"
            else (read, write)
        )

    def reducer(self, key, values):
        yield key, len(b"".join(values))


class JsonInput(MRJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = protocol.JSONValueProtocol

    def mapper(self, _, event):
        yield event["user"], event

    def reducer(self, user, events):
        yield None, max(events, key=lambda event: event["n"])


class Arguments(Words):
    FILES = ("../../LICENSE#terms",)
    DIRS = ("../hadoop",)

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--weight", type=int)
        self.add_file_arg("--stop", action="append")

    def mapper_init(self):
        assert all(map(os.path.isfile, ["terms", "hadoop/pom.xml", "events.jsonl"]))
        self.stop = {word for name in self.options.stop for word in open(name).read().split()}  # noqa: SIM115

    def mapper(self, _, line):
        for word in re.findall(r"\w+", line):
            if word not in self.stop:
                yield word, self.options.weight


class Settings(Words):
    JOBCONF = {"a.b": 1, "c.d": True, "e.f": "of the class"}  # noqa: RUF012

    def mapper(self, _, line):
        names = "a.b", "c.d", "e.f", "g.h", "absent", "map.input.file", "mapred.task.is.map"
        yield [os.environ["WORD"], *map(jobconf_from_env, names)], 1

    def steps(self):
        return [MRStep(mapper=self.mapper, reducer=self.reducer, jobconf={"g.h": "of the step"})]


class Commands(Words):
    def steps(self):
        return [
            MRStep(mapper_cmd="tr a e"),
            MRStep(mapper_pre_filter="grep -a e", mapper=self.mapper, combiner_cmd="cat"),
            MRStep(reducer_pre_filter="grep -v the", reducer=self.reducer),
            MRStep(reducer_cmd="cut -c2-"),
        ]


class Raw(MRJob):
    def mapper_raw(self, path, uri):
        with open(path, "rb") as file:
            yield os.path.basename(uri), len(file.read())


class OwnLoop(Words):
    def map_pairs(self, pairs, step_num=0):
        for key, value in super().map_pairs(pairs, step_num):
            yield key[::-1], value

    def reducer(self, word, counts):
        self.stdout.write(f"{word} ".encode())
        sys.stdout.buffer.write(b"%d\n" % sum(counts))


if __name__ == "__main__":
    globals()[os.environ["JOB"]].run()
