"""python -m benchmarks.matching.people SIZE FOLDER [--two-lists]: invented person records, with their true matches.

Names come from Faker's lists and are combined at random. Telling people apart is hard for the usual reasons: relatives
share a surname, an address and sometimes a phone or an email, twins share a birthday too, and common names recur.
"""

import argparse
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from string import ascii_lowercase, digits

import numpy as np
import pandas as pd
from numpy.random import Generator

LOCALES = ["en_US", "en_GB", "en_IE", "en_NZ", "es_MX", "en_IN", "it_IT", "de_DE", "nl_NL", "fr_FR"]
TOWN_ENDINGS = ["ton", "ville", "burgh", "bury", "port", "ford", "field", "haven", " Falls", " Springs"]
STREET_KINDS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Drive": "Dr", "Lane": "Ln", "Court": "Ct"}
MAIL_HOSTS = [f"{name}.example" for name in ("mail", "post", "inbox", "webmail", "telecom", "cable", "campus", "work")]
NICKNAMES = dict(
    pair.split("=")
    for pair in (  # noqa: SIM905
        "Michael=Mike James=Jim John=Jack Robert=Bob William=Bill David=Dave Richard=Rick Joseph=Joe Thomas=Tom "
        "Christopher=Chris Daniel=Dan Matthew=Matt Anthony=Tony Steven=Steve Andrew=Andy Joshua=Josh Kenneth=Ken "
        "Timothy=Tim Edward=Ted Charles=Chuck Nicholas=Nick Jeffrey=Jeff Benjamin=Ben Samuel=Sam Gregory=Greg "
        "Jennifer=Jenny Elizabeth=Liz Margaret=Peggy Patricia=Pat Susan=Sue Jessica=Jess Kimberly=Kim Deborah=Debbie "
        "Rebecca=Becky Katherine=Kate Amanda=Mandy Stephanie=Steph Christina=Tina Cynthia=Cindy Victoria=Vicky"
    ).split()
)


def ranked_names(*lists: str) -> list[str]:
    """Joins Faker's lists of names, with the most common first."""
    ranked: dict[str, None] = {}
    for locale in LOCALES:
        provider, weights = import_module(f"faker.providers.person.{locale}").Provider, {}
        for names in (getattr(provider, name) for name in lists):
            weights |= names if isinstance(names, dict) else dict.fromkeys(names, 0)
        ranked |= dict.fromkeys(sorted(weights, key=lambda name: (-weights[name], name)))
    return list(ranked)


def skewed(random: Generator, choices: int, size: int, offset: int) -> np.ndarray:
    """Draws ranks by the Zipf-Mandelbrot law. A larger offset makes the top ranks less dominant."""
    weights = 1 / (np.arange(choices) + offset)
    return random.choice(choices, size, p=weights / weights.sum())


def as_text(values: Sequence | np.ndarray) -> pd.Series:
    return pd.Series(values).astype("str")


class Population:
    """Draws clean values. The commonest first name and surname have 1% of people each, and the largest city 7%."""

    def __init__(self, random: Generator) -> None:
        self.random = random
        self.first_names = np.array(ranked_names("first_names_female", "first_names_male"), object)
        self.surnames = np.array(ranked_names("last_names"), object)
        towns = [name + ending for name in self.surnames[:1000] for ending in TOWN_ENDINGS]
        self.cities = random.choice(np.array(towns, object), 2000, replace=False)
        streets = [f"{name} {kind}" for name in self.surnames[:3000] for kind in STREET_KINDS]
        self.streets = random.permutation(np.array(streets, object))
        self.first_postcodes = 10_000 + 40 * random.permutation(len(self.cities))
        self.area_codes = random.integers(201, 990, len(self.cities))

    def pick(self, values: Sequence | np.ndarray, size: int, offset: int) -> pd.Series:
        return as_text(np.asarray(values, object)[skewed(self.random, len(values), size, offset)])

    def phones(self, cities: np.ndarray) -> pd.Series:
        exchanges, lines = (as_text(self.random.integers(*span, len(cities))) for span in [(200, 1000), (1000, 10_000)])
        return as_text(self.area_codes[cities]) + "-" + exchanges + "-" + lines

    def homes(self, cities: np.ndarray) -> pd.DataFrame:
        size, districts = len(cities), 1 + 39 * 10 // (cities + 10)  # Large cities have more postcodes.
        numbers = as_text(1 + skewed(self.random, 2000, size, 20))
        return pd.DataFrame(
            {
                "street": numbers + " " + self.pick(self.streets, size, 30),
                "city": as_text(self.cities[cities]),
                "postcode": as_text(self.first_postcodes[cities] + self.random.integers(districts)),
            }
        )

    def emails(self, people: pd.DataFrame) -> pd.Series:
        first, last = (people[name].str.lower().str.replace("[^a-z]", "", regex=True) for name in NAMES)
        number = as_text(self.random.integers(1, 1000, len(people)))
        forms = [first + "." + last, first.str[:1] + last + number, first + last + number, last + "_" + first + number]
        names = np.choose(self.random.integers(len(forms), size=len(people)), [form.to_numpy() for form in forms])
        return as_text(names) + "@" + self.pick(MAIL_HOSTS, len(people), 1)

    def people(self, size: int) -> pd.DataFrame:
        """Draws people in households. Each row also has its city's rank, as `region`."""
        random, rows = self.random, np.arange(size)
        heads = np.maximum.accumulate(np.where(random.random(size) < 0.65, rows, 0))
        regions = skewed(random, len(self.cities), size, 2)[heads]

        def shared(values: pd.Series, chance: float) -> pd.Series:
            return as_text(values.to_numpy()[np.where(random.random(size) < chance, heads, rows)])

        births = np.datetime64("1930-01-01") + random.triangular(0, 20_000, 28_000, size).astype(int)
        people = pd.DataFrame(
            {
                "first_name": shared(self.pick(self.first_names, size, 10), 0.02),
                "surname": shared(self.pick(self.surnames, size, 15), 0.75),
                "date_of_birth": shared(as_text(np.datetime_as_string(births)), 0.015),
            }
        ).join(self.homes(regions).iloc[heads].reset_index(drop=True))
        emails, phones = shared(self.emails(people), 0.05), shared(self.phones(regions), 0.3)
        return people.assign(email=emails, phone=phones, region=regions)


NAMES = ["first_name", "surname"]
TYPOS = {"first_name": 0.07, "surname": 0.07, "street": 0.08, "city": 0.04, "email": 0.03}
WRONG_DIGITS = {"postcode": 0.03, "phone": 0.03}
BLANKS = {
    "first_name": 0.02,
    "surname": 0.01,
    "date_of_birth": 0.1,
    "street": 0.05,
    "city": 0.03,
    "postcode": 0.08,
    "email": 0.25,
    "phone": 0.2,
}


def change_lives(records: pd.DataFrame, is_later: np.ndarray, population: Population) -> None:
    """Gives some of a person's later records another address, surname, email or phone."""
    random, size = population.random, len(records)
    regions = records.pop("region").to_numpy()
    regions = np.where(random.random(size) < 0.6, regions, skewed(random, len(population.cities), size, 2))

    def change(chance: float, values: pd.DataFrame) -> None:
        rows = is_later & (random.random(size) < chance)
        for name in values:
            records[name] = records[name].mask(rows, values[name])

    change(0.15, population.homes(regions))
    change(0.02, population.pick(population.surnames, size, 15).to_frame("surname"))
    change(0.15, population.emails(records).to_frame("email"))
    change(0.15, population.phones(regions).to_frame("phone"))


def add_errors(records: pd.DataFrame, random: Generator) -> None:
    """Spoils every record independently, as typing it in would."""

    def spoil(name: str, chance: float, error: Callable[[str], str]) -> None:
        rows, values = np.flatnonzero(random.random(len(records)) < chance), records[name].to_numpy(object, copy=True)
        values[rows] = [error(value) for value in values[rows]]
        records[name] = as_text(values)

    def mistyped(text: str, keys: str = ascii_lowercase) -> str:
        at, key = random.integers(max(1, len(text) - 1)), keys[random.integers(len(keys))]
        before, here, after = text[:at], text[at : at + 2], text[at + 2 :]
        return before + [here[::-1], here[1:], key + here[1:], here[0] + key + here[1:]][random.integers(4)] + after

    def abbreviated(street: str) -> str:
        name, _, kind = street.rpartition(" ")
        return f"{name} {STREET_KINDS[kind]}"

    def day_first(date: str) -> str:
        year, month, day = date.split("-")
        return f"{year}-{day}-{month}" if int(day) <= 12 else date

    spoil("first_name", 0.2, lambda name: NICKNAMES.get(name, name))
    spoil("street", 0.25, abbreviated)
    spoil("phone", 0.2, lambda phone: phone.replace("-", ""))
    spoil("date_of_birth", 0.06, day_first)
    spoil("date_of_birth", 0.02, lambda date: f"{date[:3]}{random.integers(10)}{date[4:]}")
    spoil("date_of_birth", 0.02, lambda date: f"{date[:8]}{random.integers(1, 29):02}")
    for name, chance in TYPOS.items():
        spoil(name, chance, mistyped)
    for name, chance in WRONG_DIGITS.items():
        spoil(name, chance, lambda text: mistyped(text, digits))
    spoil("first_name", 0.03, lambda name: name[:1])
    swapped = random.random(len(records)) < 0.02
    records.loc[swapped, NAMES] = records.loc[swapped, NAMES[::-1]].to_numpy()
    for name, chance in BLANKS.items():
        records[name] = records[name].mask(random.random(len(records)) < chance, "")


def generate(size: int, two_lists: bool = False, seed: int = 0) -> dict[str, pd.DataFrame]:
    """Returns a set's tables by name. Two lists have half of the records each, and half of a list is in the other."""
    random = np.random.default_rng(seed)
    population = Population(random)
    counts = random.choice([1, 1, 2], size) if two_lists else random.geometric(0.6, size)
    entities = np.repeat(np.arange(size), counts)[:size]
    is_later = np.diff(entities, prepend=-1) == 0
    records = population.people(entities[-1] + 1).iloc[entities].reset_index(drop=True)
    change_lives(records, is_later, population)
    add_errors(records, random)

    order = random.permutation(size)
    records = records.iloc[order].reset_index(drop=True)
    records.insert(0, "id", "r" + as_text(np.arange(size)))
    members = pd.DataFrame({"id": records["id"], "entity": entities[order], "row": records.index})
    pairs = members.add_prefix("a_").merge(members.add_prefix("b_"), left_on="a_entity", right_on="b_entity")
    if not two_lists:
        return {"records": records, "matches": pairs.loc[pairs["a_row"] < pairs["b_row"], ["a_id", "b_id"]]}
    is_b = ((random.random(size) < 0.5)[entities] ^ is_later)[order]
    matches = pairs.loc[~is_b[pairs["a_row"]] & is_b[pairs["b_row"]], ["a_id", "b_id"]]
    return {"a": records[~is_b], "b": records[is_b], "matches": matches}


def write(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, help="The number of records.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--two-lists", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    write(generate(arguments.size, arguments.two_lists, arguments.seed), arguments.folder)


if __name__ == "__main__":
    main()
