"""A scripted way to each answer. A script sees only the question and the tools' text."""

import re

SIZES = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400,
         "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
BRANCHES = "│├└ "


class Inquiry:
    """Makes one question's calls, and refuses an argument that its asker could not have known."""

    def __init__(self, connection, text):
        self.connection, self.calls = connection, []
        self.known = f"{connection.manual()}\n{text}"

    def __call__(self, tool, **arguments):
        arguments = {name.rstrip("_"): value for name, value in arguments.items()}
        for name, value in arguments.items():
            if name != "limit":
                for word in re.split("!?=|,", value.removeprefix("now-")):
                    assert re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.known), \
                        f"{tool}: nothing has shown {word!r}"
        call = self.connection.call(tool, arguments)
        assert not call["failed"], call
        self.calls.append(call)
        self.known += "\n" + call["answer"]
        return call["answer"]


def amount(cell):
    number, _, unit = cell.lstrip("~<").rstrip("%").replace(",", "").partition(" ")
    return float(number) * SIZES[unit] if unit else float(number)


def table(text, last):
    """The rows under the heading that ends in `last`, as lists of cells."""
    heading = re.search(rf"^ *\w+%?  .* ({last})\n", text, re.M)
    assert heading, text
    width = heading.start(1) - heading.start()
    found = []
    for line in text[heading.end():].splitlines():
        if not re.match(r" *[\d~<+-]\S*( \S+)?  ", line):
            break
        found.append([*re.split("  +", line[:width].strip()), line[width:]])
    return found


def points(text):
    """A series, as (time, value)."""
    return [(time, amount(value))
            for time, value in re.findall(r"^(\S+Z)  +(\S+(?: \S+)?)(?:  |$)", text, re.M)]


def name_in(cell):
    """The first function in a row of a table or a tree."""
    return re.split(r" [<>] |  \(| \(recursive\)", cell.lstrip(BRANCHES))[0]


def branches(rows):
    """The rows that hang directly from a tree's first fork, which come largest first."""
    column = min(row[-1].index("├") for row in rows if "├" in row[-1])
    return [row for row in rows if row[-1][column] in "├└"]


def greatest_growth(diff):
    """The function whose self grew most beyond noise, and by what percentage of the whole."""
    grown = [(name_in(row[-1]), amount(row[3])) for row in table(diff, "function")
             if row[3].startswith("+")]
    return max(grown, key=lambda each: each[1], default=(None, 0))


def last_two_versions(ask, service):
    versions = re.search("versions, newest first: (.*)",
                         ask("list_services", query=f"service={service}"))[1]
    new, old = re.sub(r" \(.*?\)", "", versions).split(", ")[:2]
    return f"service={service},version={old}", f"service={service},version={new}"


def self_by_line(text):
    return {int(line): amount(share)
            for share, line in re.findall(r"^[^%\n]* (\S+%) [^%\n]*% +(\d+)  ", text, re.M)}


def regression(ask, service, text):
    check = ask("find_regressions", query=f"service={service}")
    function = name_in(table(check, "function")[0][-1])
    sides = re.findall(r"^(?:BASE|NEW): (\S+) from (\S+) to (\S+)", check, re.M)
    before, after = (self_by_line(ask("lines", function=function, query=query, from_=start, to=end))
                     for query, start, end in sides)
    return {"function": function,
            "line": max(after, key=lambda line: after[line] - before.get(line, 0))}


def slow_host(ask, service, text):
    hosts = [row[-1] for row in
             table(ask("list_labels", query=f"service={service}", key="host"), "host")]
    growths = {host: greatest_growth(ask("diff", query=f"service={service},host={host}",
                                         base=f"service={service},host={hosts[-1]}",
                                         normalize="share", limit=5)) for host in hosts[:-1]}
    host = max(growths, key=lambda host: growths[host][1])
    return {"host": host, "function": growths[host][0]}


def costly_caller(ask, service, text):
    helper = re.search(r"time in (\w+)", text)[1]
    callers = table(ask("sandwich", query=f"service={service}", function=helper), "callers")
    return {"function": name_in(branches(callers)[0][-1])}


def under_load(ask, service, text):
    query = f"service={service}"
    day = points(ask("series", query=query, from_="now-24h"))
    steps = {value: (time, end) for (time, value), (end, _) in zip(day, day[1:])}
    (start, end), (base_start, base_end) = steps[max(steps)], steps[min(steps)]
    function, _ = greatest_growth(ask("diff", query=query, from_=start, to=end, normalize="share",
                                      base_from=base_start, base_to=base_end, limit=5))
    callers = table(ask("sandwich", query=query, function=function, from_=start, to=end), "callers")
    return {"function": name_in(branches(callers)[0][-1])}


def onset(ask, service, text):
    query = f"service={service}"
    day = points(ask("series", query=query, from_="now-24h"))
    function, _ = greatest_growth(ask("diff", query=query, base_from=day[0][0], base_to=day[1][0],
                                      normalize="share", limit=5))
    day = points(ask("series", query=query, function=function, from_="now-24h"))
    halfway = (day[0][1] + day[-1][1]) / 2
    first = next(at for at, (_, value) in enumerate(day) if value > halfway)
    # The change is within that step, or just before it.
    return {"function": function, "began": day[first][0]}


def leak(ask, service, text):
    scope = {"query": f"service={service}", "type": "inuse_space"}
    day = points(ask("series", **scope, from_="now-24h"))
    # What still grows late in the day, when caches are full and the peak is over.
    late = len(day) * 2 // 3
    function, _ = greatest_growth(ask("diff", **scope, base_from=day[late][0],
                                      base_to=day[late + 1][0], limit=5))
    growth = [value for _, value in points(ask("series", **scope, function=function,
                                               from_="now-24h"))]
    assert growth[0] < growth[len(growth) // 2] < growth[-1]
    return {"function": function}


def endpoint(ask, service, text):
    query, function = f"service={service}", re.search(r"time in (\S+)\?", text)[1]
    totals = {row[-1]: table(ask("top", query=query, where=f"endpoint={row[-1]}", match=function),
                             "function")[0][2]
              for row in table(ask("list_labels", query=query, key="endpoint"), "endpoint")}
    return {"endpoint": max(totals, key=lambda name: amount(totals[name]))}


def long_name(ask, service, text):
    query = f"service={service}"
    found = ask("top", query=query, match=re.search(r"absl's (\w+)", text)[1], sort="total")
    handle = re.search(r"\[(@\w+)\]", table(found, "function")[0][-1])[1]
    callers = table(ask("sandwich", query=query, function=handle), "callers")
    return {"function": name_in(branches(callers)[0][-1])}


def verdict(ask, service, text):
    old, new = last_two_versions(ask, service)
    function, growth = greatest_growth(ask("diff", base=old, query=new, normalize="share", limit=5))
    if growth > 2:
        return {"cause": "code", "function": function}
    rates = ask("diff", base=old, query=new, limit=1)
    if float(re.search(r"and replica \(~?(\S+)%\)", rates)[1]) > 10:
        return {"cause": "traffic", "function": None}
    before, after = (int(re.search(r"(\d+) hosts?;", ask("list_services", query=query))[1])
                     for query in (old, new))
    return {"cause": "replicas" if after > before else "nothing", "function": None}


def two_files(ask, file, text):
    grew, route = table(ask("find_regressions"), "function")[:2]
    return {"function": name_in(grew[-1]), "caller": route[-1].split(" > ")[-1]}


def one_file(ask, file, text):
    zoomed = ask("query_profile_flamegraph", path=re.search(r"(\S+) runs several", text)[1])
    return {"function": name_in(branches(table(zoomed, "function"))[0][-1])}


PATHS = {path.__name__: path for path in (regression, slow_host, costly_caller, under_load, onset,
                                          leak, endpoint, long_name, verdict, two_files, one_file)}
