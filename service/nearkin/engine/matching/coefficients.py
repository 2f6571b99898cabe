"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.43,
    "containment": 0.0,
    "shared_words": 0.91,
    "rarest_shared_word": 1.02,
    "all_words_found": 1.14,
    "shared_code": 0.8,
    "too_little_shared": -1.03,
    "blank_fields": -0.69,
    "conflicting_words": -0.62,
    "conflicting_rare_words": -0.5,
    "conflicting_codes": 0.0,
    "conflicting_numbers": -0.61,
    "extra_number": -0.47,
    "other_number": -1.42,
    "other_word": -0.5,
    "same_person": 0.15,
    "other_person": -1.15,
    "same_date": 1.0,
    "other_date": -1.36,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 1.41,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "containment_in_few_fields": 0.75,
    "lead_over_rival": 0.9,
    "lead_over_background": 0.93,
    "one_list": -0.23,
    "constant": -3.82,
    "field_weights": 0.49,
    "agreeing_fields": 0.59,
}
