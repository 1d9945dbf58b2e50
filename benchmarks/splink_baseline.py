"""Time Splink 5 on the reference workload.

    python -m benchmarks.splink_baseline WORKLOAD_DIR

It times a whole batch run, then Splink's path for new records. That path only scores pairs: it
neither clusters nor stores. The last line printed is JSON.
"""

import json
import logging
import statistics
import sys
import time
from pathlib import Path

import duckdb
import splink.comparison_level_library as level
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink.comparison_library import CustomComparison

NEW_RECORDS = 1000
CLEAN = r"""
select id, nullif(lower(first_name), '') as first, nullif(lower(last_name), '') as last, zip,
    nullif(regexp_replace(lower(street), '\b(st|street|ave|avenue|rd|road|dr|drive|ln|lane)\b|\W',
        '', 'g'), '') as addr,
    nullif(right(regexp_replace(phone, '\D', '', 'g'), 10), '0000000000') as phone,
    nullif(lower(email), 'none@example.com') as email,
    nullif(strftime(try_strptime(dob, ['%Y-%m-%d', '%m/%d/%Y', '%d %b %Y']), '%Y%m%d'),
        '19000101') as dob
from read_csv(?, all_varchar = true)
"""
BLOCKS = ["email", "phone", "zip last", "zip addr", "dob last", "dob first", "zip dob", "zip first"]


def comparison(column: str, *conditions: str, by_frequency: bool = True) -> CustomComparison:
    exact = level.ExactMatchLevel(column, term_frequency_adjustments=by_frequency)
    levels = [
        level.NullLevel(column),
        exact,
        *map(level.CustomLevel, conditions),
        level.ElseLevel(),
    ]
    return CustomComparison(levels, output_column_name=column)


SETTINGS = SettingsCreator(
    link_type="dedupe_only",
    unique_id_column_name="id",
    retain_matching_columns=False,
    blocking_rules_to_generate_predictions=[block_on(*keys.split()) for keys in BLOCKS],
    comparisons=[
        comparison(
            "first", "jaro_winkler_similarity(first_l, first_r) >= 0.88", "first_l[1] = first_r[1]"
        ),
        comparison("last", "jaro_winkler_similarity(last_l, last_r) >= 0.88"),
        comparison("dob", "levenshtein(dob_l, dob_r) <= 1"),
        comparison("addr", "jaro_winkler_similarity(addr_l, addr_r) >= 0.9", "zip_l = zip_r"),
        comparison("phone", "levenshtein(phone_l, phone_r) <= 2", by_frequency=False),
        comparison("email", "levenshtein(email_l, email_r) <= 2", by_frequency=False),
    ],
)


def measure(records: Path) -> dict[str, float]:
    started = time.perf_counter()
    connection = duckdb.connect()
    connection.execute(f"create table clean as {CLEAN}", [str(records)])
    api = DuckDBAPI(connection=connection)
    stored = api.register("clean")
    linker = Linker([stored], SETTINGS)
    logging.getLogger("splink").setLevel(logging.ERROR)
    certain = [block_on("first", "last", "dob"), block_on("email", "zip")]
    linker.training.estimate_probability_two_random_records_match(certain, recall=0.6)
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=1)
    for rule in (block_on("first", "dob"), block_on("email", "zip")):
        linker.training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=True
        )
    pairs = linker.inference.predict(threshold_match_probability=0.9999)
    linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.9999)
    batch_seconds = time.perf_counter() - started

    for column in ("first", "last", "dob", "addr"):
        linker.table_management.compute_tf_table(column)

    def score_new(count: int, offset: int) -> float:
        query = f"select * replace ('new' || id as id) from clean limit {count} offset {offset}"
        arriving = connection.sql(query).to_arrow_table()
        started = time.perf_counter()
        scored = linker.inference.predict_between(
            [stored], api.register(arriving), threshold_match_probability=0.5, warning_mode="never"
        )
        seconds = time.perf_counter() - started
        scored.drop_table_from_database_and_remove_from_cache()
        return seconds

    one = statistics.median(score_new(1, offset) for offset in range(11))
    many = statistics.median(score_new(NEW_RECORDS, turn * NEW_RECORDS) for turn in range(3))
    return {
        "batch_seconds": round(batch_seconds, 1),
        "one_new_record_ms": round(one * 1000),
        "new_records_per_second": round(NEW_RECORDS / many),
    }


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]) / "records.csv")))
