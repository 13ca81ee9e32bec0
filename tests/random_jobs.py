"""Seeded random jobs from the constructs that compile, and awkward input for them."""

import json
import random
import re
import textwrap

WORDS = [
    "a",
    "b",
    "ab",
    "The",
    "x y",
    "",
    " a ",
    "A-1",
    "é",
    "İß",
    "ΑΣ",
    "ǅ",
    "²",
    "e\u0301",
    "猫",
    "😀",
]
SPACES = ["\x1c", "\xa0", "\t", "\0", "\u2028", '"', "_"]
WHOLE = ["0", "1", "2", "7", "-3", "12", "-0", "+5", "007", " 4 "]
REAL = ["2.5", "-0.0", "0.1", "1e3", ".5", "-7.25", "0.125", "2.675", "1e-7", "3."]
ODD = [
    "1_0",
    "\u0665",
    "nan",
    "-inf",
    "1e999",
    "1e308",
    "0x1",
    "--1",
    *map(str, [2**53 + 1, 2**62, 2**63]),
]
ODD.append(str(-(2**63)))
PATTERNS = [
    *(r"\w+", r"[a-z']+", r"\d+", r"\S+", r"\b\w\b", r"(?i)[a-c]+", r"[^\W\d]+", r"\s+", r"a|ab"),
    *(r"(\d)\.", r".$", r"^.", r"(?a)\w+\s", r"[,-]+?", r"(?:a|b){1,2}", r"(a)?b", r"(?s)\D."),
    *(r"\b(\w+)\b", r"(\d+,){2}\d", r"(a|\d)+"),
]
TWO_GROUPS = [r"(\w+),(\d+)?", r"(?P<N>.*?)(,|$)", r"(a)|(b)", r"(\w+,?)+(.)", r"(\S*) ?(\S*)"]

PRELUDE = """
import csv, functools, hashlib, heapq, itertools, json, math, re, sys, zlib
from collections import Counter, defaultdict, namedtuple
from datetime import date, datetime, timedelta
from operator import itemgetter
import keyfold as kf

Row = namedtuple("Row", "name size")
CENTRES = [[0.0, 1.0], [2.5, -3.0], [7.0, 7.0]]
PAIRS = {("a", 1): [1, 2], ("b", 2): []}
FORMATS = "%Y-%m-%d", "%d/%b/%Y:%H:%M:%S %z", "%Y%m%d", "%m/%d/%Y %H:%M"
TIMES = {"0": "2024-02-29", "1": "2023-02-29", "2": "1999-12-31 23:59:60",
    "7": "0001-01-01T00:00:07", "12": "01/Jul/1995:00:00:01 -0400", "-3": "20200105",
    "a": "1/5/2020 8:26", "b": "2020-1-5"}

STOP = {"a", "the", "", 1}
SMALL = [0, 1.0, True, 7, None]
SIZES = {"a": 1, "b": 20, "1": -3}
NAMES = {1: "one", 2.0: "two", 0: "none"}
PLACES = {"a": (1.5, "x"), "b": (-2.0, "y")}

def clean(text, fallback="?"):
    if not text:
        return fallback
    return text.strip().lower()

def number(text):
    try:
        return float(text)
    except ValueError:
        return None

def distance(a, b):
    return sum((x - y) ** 2 for x, y in zip(a, b))

def longest(words):
    best = None
    for word in words:
        if best is None or len(word) >= len(best):
            best = word
    return best

def pieces(text):
    for piece in text.split(","):
        if piece:
            yield piece
"""

# A name in angle brackets stands for an expression of that type.
GRAMMAR = {
    "str": """'%.0f' % <num>
        ; <str>.lower() ; <str>.upper() ; <str>.strip() ; <str>.rstrip('a, ')
        ; <str>.lstrip() ; <list>[<index>] ; <list>[<index>] ; <str>[<index>]
        ; <str>[<bound>:<bound>] ; <str> + <str> ; <str>.replace(<sep>, '$1') ; str(<any>)
        ; f'{<int>}:{<str>}' ; '%s/%02d' % (<any>, <num>) ; '{}-{:.2f}'.format(<str>, <num>)
        ; f'{<int>:03d}' ; '-'.join(<list>) ; clean(<str>) ; (<str> if <test> else <str>)
        ; (<str> or <str>) ; NAMES.get(<int>, 'many') ; max(<list>)
        ; re.sub(<pattern>, '$0', <str>) ; <str>.capitalize() ; <str>.removeprefix('a')
        ; min(<str>, <str>) ; <str>[:<str>.find(<sep>)] ; ' '.join((<str>, <str>))
        ; PLACES[<str>][1] ; <str>[<bound>:<bound>:<step>] ; max(<list>, key=len, default='')
        ; min(<set>) ; Row(<str>, <int>).name ; next(iter(<list>), '-') ; <str>.title()
        ; <time>.strftime('%a %H:%M') ; str(<time>.date()) ; '%5s %e' % (<any>, <num>)
        ; hashlib.md5(<str>.encode()).hexdigest()[:4] ; json.dumps(<value>) ; repr(<key>)
        ; <str>.translate({97: None, 44: ' ', 49: 98}) ; min(<counts>, key=<counts>.get)
        ; functools.reduce(lambda a, b: b + a, <list>) ; max(<set>, key=len)""",
    "int": """max(<int>, <int>, <int>) ; (4, 5, 6)[<int>]
        ; int(<str>) ; int(<str>) ; len(<str>) ; len(<list>) ; <int> + <int>
        ; <int> - <int> ; <int> * <int> ; <int> // <int> ; <int> % <int> ; -<int> ; abs(<int>)
        ; int(<float>) ; round(<float>) ; <str>.find(<sep>) ; <str>.count(<sep>) ; SIZES[<str>]
        ; (<int>) ** 2 ; SIZES.get(<str>, 0) ; max(<int>, <int>) ; math.floor(<num>)
        ; math.ceil(<float>) ; sum(len(w) for w in <list>) ; sum(map(int, <list>))
        ; <bool> + <int> ; sum([<int>, <int>]) ; sum(<ints>) ; min(<ints>) ; <ints>[<int>]
        ; len(<set>) ; len(<counts>) ; <counts>[<str>] ; <counts>.get(<str>, -1) ; ord(<str>)
        ; sum(<counts>.values()) ; <list>.count(<str>) ; <list>.index(<str>) ; <int> & <int>
        ; (<int> * <int> + <int>) % <int> ; <int> >> 1 ; <int> ^ 5 ; <int> ** <index>
        ; divmod(<int>, <int>)[<index>] ; zlib.crc32(<str>.encode()) ; <time>.weekday()
        ; (<time> - <time>).days ; <time>.hour ; sum(len(w) for w in <set>)
        ; min(range(3), key=lambda i: distance(<floats>, CENTRES[i]))""",
    "float": """float(<str>) ; float(<str>) ; float(<int>) ; <num> / <num> ; <float> + <num>
        ; <num> - <float> ; <float> * <num> ; <float> // <num> ; <float> % <num> ; -<float>
        ; round(<float>, 2) ; abs(<float>) ; math.sqrt(<num>) ; min(<float>, <float>)
        ; <num> / 3 ; <float> ** 2 ; <num> ** 0.5 ; math.log(<num>) ; math.log10(<num>)
        ; math.exp(<num>) ; sum(<floats>, 0.5) ; max(<floats>) ; sum((<float>, <float>, <float>))
        ; (<time> - <time>).total_seconds()""",
    "bool": """(<str>, <num>) != (<str>, <num>) ; <int> in range(1, 8)
        ; <num> < <num> ; <num> >= <num> ; <any> == <any> ; <any> != <any>
        ; <str> <= <str> ; <str> in <str> ; <str> not in STOP ; <int> in SMALL
        ; <str> in <list> ; not <test> ; <str>.startswith(<str>) ; <str>.endswith(('a', '1'))
        ; <str>.isdigit() ; <str>.isalpha() ; <str>.isalnum() ; <str>.isspace()
        ; <str>.isupper() ; <str>.islower() ; <any> is None ; <int> < <int> <= <int>
        ; <str> in (<str>, 'b') ; any(w in <str> for w in ('a', '1'))
        ; all(w for w in [len(v) > 1 for v in <list>]) ; isinstance(<any>, (int, str))
        ; <str> in <set> ; <str> in <counts> ; <int> in <ints> ; (<str>, <int>) in <pairs>
        ; (<str>, <int>) in PAIRS ; <list> == <list> ; (<num>, <str>) < (<num>, <str>)
        ; <num> < math.inf ; <num> > -sys.maxsize ; any(w > 'a' for w in <set>) ; all(<ints>)
        ; <time> < <time> ; type(<any>) is int""",
    "list": """<str>.split() ; <str>.split(<sep>) ; <str>.split(<sep>) ; <str>.split(<sep>, 1)
        ; re.findall(<pattern>, <str>) ; re.compile(<pattern>).findall(<str>)
        ; list(pieces(<str>)) ; <list>[<bound>:<bound>]
        ; [w.lower() for w in <list> if len(w) > <index>] ; <str>.split(None, <index>)
        ; <str>.rsplit(<sep>, <index>) ; list(<str>.partition(<sep>))
        ; re.split(r'\\W+', <str>)
        ; [w + v for w in <list> for v in <list>] ; sorted(<list>) ; sorted(<set>)
        ; sorted(<list>, key=len, reverse=True) ; <list>[<bound>:<int>:<step>] ; <list> + <list>
        ; list(<str>) ; list(reversed(<list>)) ; list(filter(None, <list>)) ; list(<counts>)
        ; next(csv.reader([<str>])) ; [*<list>, <str>] ; list(map(clean, <list>))
        ; list(itertools.chain(<list>, 'ab')) ; heapq.nsmallest(2, <list>, key=len)
        ; [k for k, _ in <pairs>] ; list(dict.fromkeys(<list>)) ; sorted([<str>, <str>])""",
    "ints": """[len(w) for w in <list>] ; list(map(int, <list>)) ; list(range(<int> % 5))
        ; list(range(len(<list>), 0, -2)) ; list(<counts>.values()) ; [<int>, <int>]
        ; sorted(<ints>, reverse=True) ; PAIRS.get((<str>, <int>), [0]) ; <ints>[1:]
        ; [sum(c) for c in itertools.combinations(<ints>, 2)]""",
    "floats": """[float(w) for w in <list>] ; [n / 10 for n in <ints>] ; sorted(<floats>)
        ; [<float>, <float>] ; min(CENTRES, key=lambda c: abs(c[0] - <num>))""",
    "pairs": """list(zip(<list>, <ints>)) ; [(w, i) for i, w in enumerate(<list>, 1)]
        ; list(<counts>.items()) ; Counter(<list>).most_common(<index>) ; sorted(<pairs>)
        ; sorted(<pairs>, key=itemgetter(1)) ; list(itertools.product(<list>, (1, 2)))
        ; sorted(<pairs>, key=lambda p: (-p[1], p[0]))[:2] ; list(zip(*zip(*<pairs>)))""",
    "set": """set(<list>) ; set(<list>) ; {w.lower() for w in <list>} ; <set> - {'a', '1'}
        ; <set> & <set> ; <set> | {<str>}""",
    "counts": "Counter(<list>) ; dict(<pairs>) ; {w: len(w) for w in <list>}",
    "time": """datetime.fromisoformat(TIMES.get(<str>, '2001-02-03 04:05:06'))
        ; datetime.strptime(TIMES.get(<str>, '2001-02-03'), FORMATS[<index>])
        ; <time> + timedelta(hours=<int>) ; datetime(2000, 1, 31)""",
    "words": """<str>.split() ; <str>.lower().split() ; <str>.strip().split(<sep>)
        ; re.findall(<pattern>, <str>.upper()) ; re.sub(<pattern>, ' ', <str>).split()
        ; [w.strip('-') for w in <words> if w != '1']""",
    "num": "<int> ; <float>",
    "any": """<str> ; <int> ; <float> ; <bool> ; number(<str>) ; max(<num>, <num>)
        ; SIZES.get(<str>) ; longest(<list>) ; sum(<floats>)""",
    "test": """<bool> ; <bool> ; <any> ; <list> ; <set> ; <test> and <test> ; <test> or <test>
        ; re.search(<pattern>, <str>) ; re.fullmatch(<pattern>, <str>)""",
    "key": """<str> ; <str> ; <any> ; (<str>, <int>) ; None ; <int> ; (<bool>, (<float>,))
        ; tuple(<list>[:2])""",
    "value": """<any> ; <int> ; 1 ; <list> ; (<num>, 1) ; [<str>, <int>] ; {'n': <any>}
        ; [(w, <int>) for w in <list>] ; <ints> ; <floats> ; <pairs> ; dict(<counts>)
        ; ('tag', <any>)""",
}
# Statements that leave a variable `@` of some type. `#` is a second name.
UPDATES = [
    ("int", "@ = 0\nfor # in <ints>:\n    if # > <int>:\n        @ += #"),
    ("int", "@ = 1\nfor # in <ints>:\n    @ = (@ * 31 + #) % 1009"),
    ("int", "@ = 0\nwhile @ < len(<list>) and <test>:\n    @ += 2"),
    ("int", "for @, # in enumerate(<list>):\n    if # == <str>:\n        break\nelse:\n    @ = -1"),
    ("float", "@ = <num>\nfor # in <floats>:\n    @ += #"),
    ("float", "@ = math.inf\nfor # in <floats>:\n    if # <= @:\n        @ = #"),
    ("float", "@ = 0.0\nfor # in CENTRES:\n    @ = max(@, distance(#, <floats>))"),
    ("str", "@ = ''\nfor # in <list>:\n    @ += # + '.'"),
    ("str", "@ = ''\nfor # in <set>:\n    if # > @:\n        @ = #"),
    ("str", "@ = 'start'\nfor # in <list>:\n    yield (@, #), 1\n    @ = #"),
    (
        "str",
        "@ = ''\nfor # in <list>:\n    try:\n        yield int(#), @\n"
        "    except ValueError:\n        @ = #",
    ),
    ("str", "# = <list> + []\n@ = #.pop(<index>)\nyield @, #"),
    (
        "list",
        "@ = []\nfor # in <list>:\n    if <test>:\n        @.append(#)\n    else:\n        @ += #",
    ),
    ("list", "@ = []\nfor # in <list>:\n    if # not in @:\n        @.append(#)"),
    ("list", "@ = list(<list>)\n@.sort(key=len)\n@.insert(<index>, <str>)\n@[<index>] = <str>"),
    ("list", "@ = <list> + []\n# = @\n#.append('alias')"),
    ("list", "@ = []\nfor # in <list>:\n    @.append(#)\n    yield #, @"),
    ("ints", "@ = [0, 0, 0]\nfor # in <ints>:\n    @[# % 4 - 1] += #"),
    ("ints", "@ = [0] * 2\nfor # in <ints>:\n    @[0] += #\n    @[1] += 1"),
    ("any", "@ = None\nfor # in <list>:\n    if <test>:\n        @ = (#, <any>)[<index>]"),
    ("str", "for # in <list>:\n    for @ in #.split('a'):\n        yield #, 1"),
    ("set", "@ = set()\nfor # in <list>:\n    @.add(#[:1])"),
    ("counts", "@ = {}\nfor # in <list>:\n    @[#] = @.get(#, 0) + <int>"),
    (
        "counts",
        "@ = {'a': 5}\nfor # in <list>:\n    if # in @:\n        @[#] += 1\n"
        "    else:\n        @[#] = 1",
    ),
    ("counts", "@ = defaultdict(int)\nfor #, n in <pairs>:\n    @[#] += n"),
    ("counts", "@ = Counter()\n@.update(<list>)\n@[<str>] += 2"),
    ("counts", "@ = {}\nfor #, n in <pairs>:\n    @[#] = max(n, @.get(#, 0))"),
    (
        "pairs",
        "# = {}\nfor w, n in <pairs>:\n    #.setdefault(w, []).append(n)\n"
        "@ = [(w, n[-1]) for w, n in #.items()]",
    ),
    ("str", "@ = <str>\nfor # in <set>:\n    yield #, len(@)"),
    ("int", "@ = len(<list>)\nfor # in range(@ - 1):\n    yield tuple(<list>[#:# + 2]), #"),
]
ATOMS = {
    "str": ["'a'", "''", "'é'", "'12'"],
    "int": ["0", "1", "3", "-2", "10", str(2**61)],
    "float": ["0.5", "0.0", "1.0", "-1.5", "10.0", "1e300"],
    "bool": ["True"],
    "list": ["'a b'.split()"],
    "ints": ["[3, 1, 2]"],
    "floats": ["[0.1, 0.2, 0.3]"],
    "pairs": ["[('a', 1), ('b', 1)]"],
    "set": ["{'a', '7'}"],
    "counts": ["{'a': 1, '1': 2}"],
    "time": ["datetime(2020, 3, 1, 12)"],
    "step": ["-1", "2", "-2", "1"],
    "index": ["0", "0", "1", "1", "2", "-1"],
    "bound": ["", "", "0", "1", "3", "-1", "-9"],
    "sep": ["','", "','", "' '", "'a'", "', '", "'\\t'", "'\"'"],
    "pattern": list(map(repr, PATTERNS)),
}
REDUCERS = [
    "yield key, list(values)",
    "yield key, sum(values)",
    "yield key, max(values)",
    "yield min(values), key",
    "yield key, len(list(values))",
    "yield key, sum(1 for _ in values)",
    "yield key, next(values)",
    "n = sum(values)\nif n > 2:\n    yield key, 10 // (n - 4)",
    "values = list(values)\nyield key, (min(values), max(values), sum(values) / len(values))",
    "a, b = zip(*values)\nreturn [(key, max(a)), (key, sum(b))]",
    "total = n = 0\nfor v in values:\n    total += v\n    n += 1\nyield key, round(total / n, 1)",
    "total = n = 0\nfor v, w in values:\n    total += v\n    n = n + w\nyield key, (total, n)",
    "yield key, sum(v is None for v in values)",
    "n = 0\nfor v in values:\n    n = (1 if v is None else v) + n\nyield key, n",
    "v = list(values)\ntry:\n    yield key, math.sqrt(sum(v))\nexcept ValueError:\n    yield 0, v",
    "vs = list(values)\nif max(vs) < 3:\n    raise ValueError(vs)\nyield key, max(vs)",
    "best = 0\nfor v in values:\n    best = max(best, v)\nyield str(key), best",
    "yield key, sorted(values)[-2:]",
    "yield key, len(set(values))",
    "yield key, Counter(values).most_common(1)",
    "for n, v in enumerate(values):\n    yield v, (key, n)",
    "t = 0\nfor v in values:\n    if v:\n        t += v\nyield key, t",
    "last = None\nfor v in values:\n    if v != last:\n        yield key, v\n    last = v",
    "t = {'n': 0}\nfor v in values:\n    t['n'] += v['n']\nkf.increment('keys')\nyield key, t",
    "a, b = [], []\nfor v in values:\n    if isinstance(v, str):\n        a.append(v)\n"
    "    else:\n        b.append(v)\nyield a, b",
    "yield key, max(values, key=lambda v: v[0])",
    "first = next(values)\nfor v in values:\n    yield first, v",
    "a = None\nfor v in values:\n    if v:\n        a = v\nyield a, v",
    "yield key, [x for v in values for x in v]",
]
COMBINERS = [*REDUCERS[1:3], REDUCERS[11], "yield from ((key, v) for v in values)"]
# What `mapper_init` gives an attribute `@`, and how a mapper adds to it.
TOTALS = [
    ("0", "@ += <int>"),
    ("0", "@ = @ + <num>"),
    ("0.5", "for # in <floats>:\n    @ += #"),
    ("0", "for # in <words>:\n    @ += len(#)"),
    ("0", "@ = max(@, <num>)"),
    ("''", "# = <str>\nif # >= @:\n    @ = #"),
    ("None", "# = <int>\nif @ is None or # < @:\n    @ = #"),
    ("[]", "@.append(<value>)"),
    ("[]", "@.extend(<list>)"),
    ("set()", "for # in <words>:\n    @.add(#)"),
    ("[0, 0, 0]", "@[<int> % 4 - 1] += <num>"),
    ("{}", "for # in <words>:\n    @[#] = @.get(#, 0) + 1"),
    ("{}", "# = <str>\nif # in @:\n    @[#] += 2\nelse:\n    @[#] = 2"),
    ("{}", "# = <str>\nif # not in @:\n    @[#] = 0.0\n@[#] += <num>"),
    ("{}", "@[<key>] = <any>"),
    ("{}", "@.setdefault(<str>, []).append(<int>)"),
    ("{'a': 1, '1': 0}", "@[<str>] += 1"),
    ("defaultdict(int)", "for # in <words>:\n    @[#] += <int>"),
    ("defaultdict(list)", "@[<int>].append(<str>)"),
    ("Counter()", "@.update(<list>)"),
]
LATER_MAPPERS = [
    "yield value, key",
    "yield None, (key, value)",
    "yield str(key), value[0]",
    "for part in value:\n    yield part, key",
    "if isinstance(value, list):\n    yield len(value), value[::-1]\nelse:\n    yield key, value",
    "a, b = key\nyield a, {'n': b}",
    "yield key, value + 1",
]


class RandomJob:
    formats = ("txt", "txt", "txt", "csv", "log")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.format = self.random.choice(self.formats)
        self.pair = f"<key>, {self.random.choice(['<value>', '<value>', '<int>', '(<num>, 1)'])}"
        self.adds_floats = False
        self.source, self.input = self._source(), self._input()

    def _source(self):
        return PRELUDE + "".join(
            f"\ndef {f}:\n{_indented(b)}" for f, b in self._functions().items()
        )

    def _functions(self):
        scope, first = {"str": ["record"], "list": ["record.split(',')"]}, ""
        scope |= {"ints": ["[len(w) for w in record.split()]"], "set": ["set(record.split(','))"]}
        scope |= {
            "floats": ["[float(w) for w in record.split(',')]"],
            "counts": ["Counter(record)"],
        }
        if self.format == "csv":
            scope = {kind: [f"record['{kind}']"] for kind in ("str", "int", "float")}
            scope["str"].append("record.get('note', 'x')")
        elif self.format == "log":
            first = "o = json.loads(record)\n"
            scope = {
                "str": ["o['s']", "o['in']['s']", "o.get('t', '')"],
                "int": ["o['n']", "o.get('in', {}).get('n', 0)"],
                "float": ["o['x']"],
                "list": ["o['tags']", "[e['s'] for e in o['es']]"],
                "ints": ["o['ns']"],
                "floats": ["o['xs']"],
                "bool": ["('t' in o)"],
            }
        functions = {"mapper(record)": first + self._mapper(scope)}
        if self.random.random() < 0.6:
            known = {
                "str": ["str(key)"],
                "int": ["sum(vs)", "max(vs)", "len(vs)", "min(v for v in vs)"],
            }
            if self.random.random() < 0.5:
                known |= {"ints": ["vs"], "floats": ["vs"], "list": ["[str(v) for v in vs]"]}
            ending = self._block(known, 1, in_loop=False)
            generated = ["vs = list(values)\n" + ending] * 8
            functions["reducer(key, values)"] = self.random.choice(REDUCERS + generated)
            if self.random.random() < 0.3:
                combiner = functions["combiner(key, values)"] = self.random.choice(COMBINERS)
                self.adds_floats = "sum" in combiner or "+=" in combiner
                functions["reducer(key, values)"] = combiner
        return functions

    def _mapper(self, scope):
        return self._block(scope, 2, in_loop=False)

    def _expand(self, template, scope, depth=2):
        return re.sub(r"<([a-z]+)>", lambda m: self._expression(m[1], scope, depth), template)

    def _expression(self, kind, scope, depth):
        pick = self.random.choice
        if kind in ATOMS and (kind not in GRAMMAR or depth <= 0 or self.random.random() < 0.3):
            if scope.get(kind) and self.random.random() < 0.85:
                return pick(scope[kind])
            return f"({pick(ATOMS[kind])})" if kind in GRAMMAR else pick(ATOMS[kind])
        template = pick(GRAMMAR[kind].split(";")).strip()
        if template.startswith("f'"):  # before Python 3.12, quotes can't nest there
            return self._expand(template.replace("f'", 'f"""')[:-1] + '"""', scope, 0)
        return f"({self._expand(template, scope, depth - (kind in ATOMS))})"

    def _block(self, scope, depth, in_loop):
        scope = {kind: list(names) for kind, names in scope.items()}
        lines = [self._statement(scope, depth, in_loop) for _ in range(self.random.randrange(3))]
        return "".join(lines) + self._expand(
            f"yield {self.pair}\n", scope, self.random.randrange(3)
        )

    def _statement(self, scope, depth, in_loop):
        pick, name = self.random.choice, f"v{self.random.randrange(10**6)}"

        def inner(texts=(), looping=in_loop):
            wider = scope | {"str": [*scope["str"], *texts * 3]}
            return _indented(self._block(wider, depth - 1, looping))

        def line(template, kind=None, *names):
            text = self._expand(template, scope) + "\n"
            scope.setdefault(kind, []).extend(names)
            return text

        kind, jump = pick(["str", "int", "float", "list"]), pick(["continue", "break", "return"])
        jump = jump if in_loop else "return"
        errors = pick(["ValueError", "(IndexError, KeyError)", "Exception", "ArithmeticError"])
        simple = [
            lambda: line(f"{name} = <{kind}>", kind, name),
            lambda: line(f"{name} = <int> + 0\n{name} += <int>", "int", name),
            lambda: line(f"{name}, {pick(['_', '*_', '_, _'])} = <list>", "str", name),
            lambda: line(f"if <test>:\n    {jump}"),
            lambda: line("kf.increment(<str>, <index>)"),
            lambda: line(f"try:\n    {name} = <{kind}>\nexcept {errors}:\n    {jump}", kind, name),
            lambda: line(
                f"if not ({name} := re.{pick(['match', 'search'])}({pick(TWO_GROUPS)!r}, <str>)):"
                f"\n    {jump}",
                *("str", f"{name}.group(1)", f"{name}[0]", f"{name}.groups()[1]"),
            ),
        ]
        changed, update = pick(UPDATES)
        update = update.replace("@", name).replace("#", f"{name}b")
        simple += [lambda: line(update, changed, name, name)] * 5
        nested = [
            lambda: line(f"for {name} in <list>:") + inner([name], True),
            lambda: line(f"for {name} in <list>:") + inner([name], True),
            lambda: (
                line(f"for {name} in <words>:")
                + _indented(self._block({"str": [name]}, depth - 1, True))
            ),
            lambda: line(f"for {name} in (<str>, 'b'):") + inner([name], True),
            lambda: line("if <test>:") + inner(),
            lambda: line("if <test>:") + inner() + "else:\n" + inner(),
            lambda: f"try:\n{inner()}except {errors}:\n{inner()}",
            lambda: line("yield from ((w, <int>) for w in <list>)"),
        ]
        return pick(simple + nested * (depth > 0))()

    def _input(self):
        pick, count = self.random.choice, self.random.choice([1, 8, 30])
        usual = pick([[*WORDS, *WHOLE * 2, *REAL], [*WHOLE, *REAL, "a", "b"], WHOLE * 2])
        cells = usual + self.random.sample(ODD + SPACES + WORDS, 5)

        def text():
            return pick([",", ",", " "]).join(pick(cells) for _ in range(pick([1, 1, 2, 3, 3])))

        def row():
            whole = pick([*WHOLE[:6] * 3, "", str(2**62)])
            return '"{}",{},{},x'.format(text().replace('"', '""'), whole, pick([*REAL, "", "inf"]))

        def record():
            n, x = pick([0, 1, -5, 12, 2**70, None, 1.0]), pick([2.5, -0.0, 1e-7, 1e22, 3, True])
            inner = {"s": text(), "n": 2, "x": [{"s": 1}, "}"]}
            fields = {"s": text(), "n": n, "x": x, "in": inner, "tags": text().split(), "t": '"s":'}
            fields |= {
                "ns": pick([[], [1, 2], [n, 3]]),
                "xs": [0.1, x],
                "es": [inner] * pick([0, 2]),
            }
            names = self.random.sample(list(fields), pick([9, 9, 9, 7]))
            good = json.dumps({k: fields[k] for k in names}, ensure_ascii=pick([True, False]))
            return pick([*[good] * 20, good[:-1], good[:-1] + ',"s" :"again"}', "[1]", good + "x"])

        make, header = {"txt": (text, []), "csv": (row, ["str,int,float,unused"])}.get(
            self.format, (record, [])
        )
        end = pick(["\n", "\n", "\r\n"])
        return end.join([*header, *(make() for _ in range(count))]) + pick([end, ""])


class RandomMRJob(RandomJob):
    """It may add to attributes of `self`, and have a second step."""

    formats = ("txt", "txt", "txt", "log")

    def _mapper(self, scope):
        self.totals, body = {}, ""
        for number in range(self.random.choice([0, 1, 1, 2])):
            self.totals[name := f"self.total{number}"], update = self.random.choice(TOTALS)
            body += self._expand(update.replace("@", name).replace("#", f"t{number}"), scope, 1)
            body += "\n"
        return body + self._block(scope, self.random.choice([0, 1]), in_loop=False)

    def _source(self):
        pick, methods = self.random.choice, {}
        for signature, body in self._functions().items():
            body = body.replace("kf.increment(", "self.increment_counter('group', ")
            signature = signature.replace("(record", "(_, record").replace("(", "(self, ")
            methods[signature] = body.replace("o = json.loads(record)", "o = record")
        if totals := self.totals:
            methods["mapper_init(self)"] = "".join(
                f"{n} = {first}\n" for n, first in totals.items()
            )
            shown = (f"sorted({n})" if first == "set()" else n for n, first in totals.items())
            methods["mapper_final(self)"] = f"print({', '.join(shown)}, file=sys.stderr)"
        steps = [", ".join("{0}=self.{0}".format(each.partition("(")[0]) for each in methods)]
        if self.random.random() < 0.5 and not self.adds_floats:
            methods["again(self, key, value)"] = pick(LATER_MAPPERS)
            methods["last(self, key, values)"] = pick(REDUCERS).replace("kf.increment", "str")
            steps.append(pick(["mapper=self.again", "reducer=self.last"]))
            steps[-1] = pick([steps[-1], "mapper=self.again, reducer=self.last"])
        methods["steps(self)"] = f"return [{', '.join(f'MRStep({step})' for step in steps)}]"
        members = [f"def {signature}:\n{_indented(body)}" for signature, body in methods.items()]
        members += ["SORT_VALUES = True"] * (self.random.random() < 0.1)
        members += ["INPUT_PROTOCOL = JSONValueProtocol"] * (self.format == "log")
        return (
            f"{PRELUDE}from mrjob.job import MRJob, MRStep\n"
            "from mrjob.protocol import JSONValueProtocol\n"
            f"class Job(MRJob):\n{''.join(map(_indented, members))}"
            "if __name__ == '__main__':\n    Job.run()\n"
        )


def _indented(text):
    return textwrap.indent(text.rstrip("\n") + "\n", "    ")
