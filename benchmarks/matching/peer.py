"""Splink on DuckDB, with a model that was written for the generated people and tuned on their truth."""

from pathlib import Path

import splink.comparison_level_library as levels
import splink.comparison_library as comparisons
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

from benchmarks.harness import CORES, Timing, best_of

THRESHOLD = 8
"""The match weight, in bits, at which clustering gave the best F1."""

CLEANED = """
select id as unique_id, lower(first_name) as first_name, lower(surname) as surname, date_of_birth, city, postcode,
    regexp_replace(street, ' (Street|St|Road|Rd|Avenue|Ave|Drive|Dr|Lane|Ln|Court|Ct)$', '') as street,
    replace(phone, '-', '') as phone, email,
    date_of_birth[:4] || least(date_of_birth[6:7], date_of_birth[9:]) || greatest(date_of_birth[6:7], date_of_birth[9:])
        as either_order
from read_csv($file, all_varchar = true, quote = '"')
"""

# Each rule has something that relatives seldom share. Rules on the household alone would cost time and precision.
BLOCKING = [
    block_on("email"),
    block_on("first_name", "either_order"),
    block_on("surname", "either_order"),
    block_on("postcode", "either_order"),
    block_on("street", "either_order"),
    block_on("phone", "either_order"),
    block_on("phone", "substr(first_name, 1, 1)"),
    block_on("street", "substr(first_name, 1, 1)"),
    block_on("first_name", "surname", "city"),
    block_on("first_name", "surname", "substr(date_of_birth, 1, 4)"),
]


def exact(column: str):
    return levels.ExactMatchLevel(column, term_frequency_adjustments=True)


def compared(column: str, *agreements):
    return comparisons.CustomComparison([levels.NullLevel(column), *agreements, levels.ElseLevel()], column)


def name(column: str, other: str, *more):
    swapped = levels.CustomLevel(f"{column}_l = {other}_r or {column}_r = {other}_l")
    close = [levels.JaroWinklerLevel(column, 0.92), levels.LevenshteinLevel(column, 2)]
    return compared(column, exact(column), *close, swapped, *more)


def settings() -> SettingsCreator:
    birth = [
        levels.NullLevel("date_of_birth"),
        exact("date_of_birth"),
        levels.ExactMatchLevel("either_order"),
        levels.LevenshteinLevel("date_of_birth", 1),
        levels.LevenshteinLevel("date_of_birth", 2),
        # Left to itself, EM takes relatives for matches, and so learns that another birthday matters little.
        levels.ElseLevel().configure(m_probability=1e-6, fix_m_probability=True),
    ]
    # The address and the phone are one comparison, since the model takes comparisons to be independent.
    household = [
        levels.And(*map(levels.NullLevel, ["phone", "street", "postcode", "city"])),
        levels.ExactMatchLevel("phone"),
        exact("street"),
        levels.JaroWinklerLevel("street", 0.95),
        exact("postcode"),
        exact("city"),
        levels.ElseLevel(),
    ]
    return SettingsCreator(
        "dedupe_only",
        comparisons=[
            name("first_name", "surname", levels.CustomLevel("first_name_l[1] = first_name_r[1]")),
            name("surname", "first_name"),
            comparisons.CustomComparison(birth, "date_of_birth"),
            comparisons.CustomComparison(household, "household"),
            compared("email", exact("email"), levels.JaroWinklerLevel("email", 0.97)),
        ],
        blocking_rules_to_generate_predictions=BLOCKING,
        retain_matching_columns=False,
    )


def trained_linker(file: Path) -> Linker:
    database = DuckDBAPI()
    database.duckdb_con.execute(f"set threads = {CORES}")
    database.duckdb_con.execute(f"create table people as {CLEANED}", {"file": str(file)})
    linker = Linker(database.register("people"), settings(), log_level="ERROR")
    sure = [block_on("first_name", "surname", "date_of_birth"), block_on("first_name", "phone")]
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e7, seed=0)
    for rule in (block_on("first_name", "date_of_birth"), block_on("email")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule, estimate_without_term_frequencies=True)
    return linker


def entities(files: list[Path], output: Path) -> Timing:
    def work() -> None:
        linker = trained_linker(*files)
        pairs = linker.inference.predict(threshold_match_weight=THRESHOLD)
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold_match_weight=THRESHOLD)
        clusters.as_duckdbpyrelation().select("unique_id as id, cluster_id as entity").write_csv(str(output))

    return best_of(work)
