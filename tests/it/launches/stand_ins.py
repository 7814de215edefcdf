"""Stand-ins for the package runners. Each reads a command line by its runner's own rules.

A shell gives this script the words of many commands, each word ended by NUL and each command by an
empty line. For each it prints a JSON line: what the runner would fetch and start, or its `error`.
Nothing is fetched or started.
"""

import json
import re
import sys

# The values that each option was given.
Options = dict[str, list[str]]
# What a runner would fetch and start.
Launch = dict[str, object]


class Refused(Exception):
    pass


def require(condition: object, why: str) -> None:
    if not condition:
        raise Refused(why)


def read_options(words: list[str], switches: str, with_value: str) -> Options:
    """Takes the options off the front of `words`. An unknown one is an error."""
    options: Options = {}
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).partition("=")
        require(name in switches.split() + with_value.split(), f"unknown option {name}")
        if name in with_value.split() and not equals:
            require(words and not words[0].startswith("-"), f"{name} lacks its value")
            value = words.pop(0)
        options.setdefault(name, []).append(value)
    return options


def values(options: Options, names: str) -> list[str]:
    return [value for name in names.split() for value in options.get(name, [])]


def npx(words: list[str], switches: str = "-y --yes -q --quiet") -> Launch:
    options = read_options(words, switches, "-p --package --registry --node-options")
    require("-y" not in switches or values(options, "-y --yes"), "npx would stop to ask")
    require(len(values(options, "--registry")) <= 1, "two registries")
    require(words, "nothing to run")

    first = words.pop(0)
    packages = values(options, "-p --package")
    require(not packages or re.fullmatch(r"[\w.-]+", first), f"{first} is not a program")
    spec = re.fullmatch(r"((?:@[\w.-]+/)?[\w.-]+)(?:@([\w.+-]+))?", (packages or [first])[-1])
    require(spec, "not a package of the registry")
    return {"package": spec[1], "version": spec[2], "arguments": words}


def python_tool(words: list[str], options: Options, source_option: str, separator: str) -> Launch:
    require(words, "nothing to run")
    first = words.pop(0)
    sources = values(options, source_option)
    require(len(sources) <= 1, "two sources")
    require(not sources or re.fullmatch(r"[\w.-]+", first), f"{first} is not a program")

    version = r"v?\d[\w.+!-]*"
    pattern = rf"([\w.-]+)(?:\[[\w,.-]+\])?(?:{'==' if sources else separator}({version}))?"
    spec = re.fullmatch(pattern, (sources or [first])[0])
    require(spec, "not a requirement")
    if first == "python":
        require(words[:1] == ["-m"] and len(words) > 1, "python has no module to run")
        del words[:2]
    return {"package": spec[1], "version": spec[2], "arguments": words}


def uvx(words: list[str]) -> Launch:
    indexes = "--index-url -i --default-index"
    options = read_options(words, "-q --isolated", f"--from --with --python -p {indexes}")
    require(len(values(options, indexes)) <= 1, "two indexes")
    return python_tool(words, options, "--from", "(?:@|==)")


def pipx(words: list[str]) -> Launch:
    require(words.pop(0) == "run", "not pipx run")
    return python_tool(words, read_options(words, "", "--spec --index-url"), "--spec", "==")


def dnx(words: list[str]) -> Launch:
    """dnx reads its options on both sides of the package, up to `--`."""
    end = words.index("--") if "--" in words else len(words)
    own = words[:end]
    options = read_options(own, "--yes", "--source")
    require(own, "nothing to run")
    package, _, version = own.pop(0).partition("@")
    options.update(read_options(own, "--yes", "--source"))
    require("--yes" in options, "dnx would stop to ask")
    require(not own, "arguments before --")
    return {"package": package, "version": version or None, "arguments": words[end + 1 :]}


def docker(words: list[str]) -> Launch:
    require(words.pop(0) == "run", "not docker run")
    options = read_options(
        words,
        "-i --rm --init --read-only",
        "-e --env -v --volume --mount -p --publish --network --user --name --memory --cpus "
        "--cap-drop --security-opt",
    )
    require("-i" in options, "the container has no stdin")
    variables = values(options, "-e --env")
    require(len(set(variables)) == len(variables), "a variable is given twice")
    for volume in values(options, "-v --volume"):
        require(re.match(r"[\w/<.]", volume), f"{volume} is not a volume")

    ports = []
    for mapping in values(options, "-p --publish"):
        parts = re.fullmatch(r"(?:[\d.]+:)?(\d+|<\w+>):(\d+|<\w+>)", mapping)
        require(parts, f"{mapping} is not a mapping of ports")
        ports.append(parts[1])

    require(words, "no image")
    name = r"(?:[\w.-]+(?::\d+)?/)?[a-z0-9._/-]+"
    image = re.fullmatch(rf"({name})(?::([\w.-]+))?(@sha256:[0-9a-f]+)?", words.pop(0))
    require(image, "not a reference to an image")
    return {"package": image[1], "version": image[2], "arguments": words, "ports": ports}


RUNNERS = {
    "npx": npx,
    "bunx": lambda words: npx(words, switches="--bun"),
    "uvx": uvx,
    "pipx": pipx,
    "dnx": dnx,
    "docker": docker,
    "podman": docker,
}

for command in sys.stdin.read().split("\0\n")[:-1]:
    runner, *words = command.split("\0")
    try:
        print(json.dumps(RUNNERS[runner](words)))
    except Refused as refusal:
        print(json.dumps({"error": str(refusal)}))
