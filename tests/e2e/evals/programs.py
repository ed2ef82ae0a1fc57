"""Makes up a program: its functions, what calls what, where the time goes, and its source."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

VERBS = ("apply build check collect compute decode expand fetch filter group index join load map "
         "match merge pack pick prepare rank read resolve select split store update").split()
NOUNS = ("address batch bundle channel coupon currency entry field header item label locale offer "
         "option order period policy quota range record region rule score segment token unit "
         "variant window").split()
AREAS = "account basket content delivery history policy pricing profile routing schema".split()

# A function's own work is on these lines, counted from its first; its calls follow them.
WORK_LINES = (3, 4, 5, 6)
FIRST_CALL, LENGTH = 8, 40
STATEMENTS = ("key := item.Region + item.Code", "total += item.Units * item.Price",
              "seen[item.Code] = seen[item.Code] + 1", "best = max(best, item.Rank)",
              "flags |= req.Masks[item.Kind]", "limit -= req.Steps[i%len(req.Steps)]",
              "shares[i] = item.Units * scale / count", "last = req.Table[item.Slot].Next")


def calls(text):
    return tuple(text.split(" > "))


@dataclass
class Function:
    name: str
    file: str
    start: int
    callees: list = field(default_factory=list)

    def line_of_call(self, callee):
        if callee not in self.callees:
            self.callees.append(callee)
        return self.start + FIRST_CALL + self.callees.index(callee)


class Program:
    """A stack is a tuple of (function's name, line), from the root.

    `shares` has each stack's share of the whole, and `routes` the names that lead to each of the
    program's own functions, ending in itself. All names are drawn by chance, the planted ones too.
    """

    def __init__(self, service, language, random, root=None):
        self.service, self.language, self.random = service, language, random
        self.functions, self.routes, self.shares = {}, {}, defaultdict(float)
        self.file_ends = defaultdict(lambda: 12)
        self.unused = [(verb, noun) for verb in VERBS for noun in NOUNS]
        random.shuffle(self.unused)
        self.root = calls(root or language.server)
        for share in self.divide(0.6, 5):
            self.grow(self.new_function(self.root), share, 30)
        # Functions that were always hot, so that being hot gives no planted one away.
        inner = sorted({route[-2] for route in self.routes.values()} & set(self.routes))
        for name, share in zip(random.sample(inner, 2), (0.09, 0.05)):
            self.shares[self.stack(self.routes[name], random.choice(WORK_LINES))] += share
        self.shares[self.stack(self.root + calls(language.output))] += 0.2
        self.shares[self.stack(calls(language.background))] += 0.06

    def divide(self, whole, count):
        parts = [self.random.uniform(1, 3) for _ in range(count)]
        return [whole * part / sum(parts) for part in parts]

    def define(self, name, file):
        self.functions[name] = Function(name, file, self.file_ends[file])
        self.file_ends[file] += LENGTH

    def new_function(self, callers):
        verb, noun = self.unused.pop()
        words = {"service": self.service, "area": self.random.choice(AREAS), "verb": verb,
                 "noun": noun}
        words |= {key.title(): word.title() for key, word in words.items()}
        name = self.language.function.format(**words)
        self.define(name, self.language.file.format(**words))
        self.routes[name] = (*callers, name)
        return name

    def stack(self, names, line=WORK_LINES[0]):
        for name in names:
            if name not in self.functions:
                stem = re.search(r"\w+", name)[0].lower()
                self.define(name, self.language.library_file.format(stem=stem))
        lines = [self.functions[name].line_of_call(callee)
                 for name, callee in zip(names, names[1:])]
        return tuple(zip(names, [*lines, self.functions[names[-1]].start + line]))

    def grow(self, name, share, size):
        """Spreads a share over the function and `size` new ones beneath it."""
        route, own = self.routes[name], share * self.random.uniform(0.2, 0.6) / (size + 1)
        for line, part in zip(self.random.sample(WORK_LINES, 2), self.divide(own, 2)):
            self.shares[self.stack(route, line)] += part
        if size == 0:
            libraries = self.random.sample(self.language.libraries, 2)
            for library, part in zip(map(calls, libraries), self.divide(share - own, 2)):
                self.shares[self.stack(route + library)] += part * 0.7
                inner = library[:self.random.randrange(1, len(library))]
                self.shares[self.stack(route + inner)] += part * 0.3
            return
        count = min(size, self.random.choice((1, 2, 2, 3)))
        for part in self.divide(1, count):
            self.grow(self.new_function(route), (share - own) * part, int((size - count) * part))

    def pick(self, count):
        """Functions that lie deep and cost little, of which none calls another."""
        callers = {name for route in self.routes.values() for name in route[:-1]}
        ends = [name for name, route in self.routes.items()
                if name not in callers and len(route) >= len(self.root) + 4]
        return self.random.sample(ends, count)

    def go_sources(self):
        """The text of the program's own files, by path."""
        files = defaultdict(list)
        for function in map(self.functions.get, self.routes):
            package, receiver, method = re.search(r"(\w+)\.\((.*)\)\.(\w+)", function.name).groups()
            lines = files[function.file]
            lines += [] if lines else [f"package {package}"]
            lines += [""] * (function.start - 1 - len(lines))
            lines += [f"func (s {receiver}) {method}(ctx context.Context, req *Request) error {{",
                      "\titems := req.Items()", "\tfor i, item := range items {",
                      *("\t\t" + text for text in self.random.sample(STATEMENTS, len(WORK_LINES))),
                      "\t}",
                      *(f"\t{name.rsplit('.', 1)[-1]}(ctx, req)" for name in function.callees),
                      "\treturn ctx.Err()", "}"]
        return {path: "\n".join(lines) + "\n" for path, lines in files.items()}
