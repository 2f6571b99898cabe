"""What is known about a job's tables before it has run."""

from typing import NamedTuple

DOCUMENT_COLUMNS = {"document": "", "a_document": "a.", "b_document": "b."}
"""The columns that say which document a row is about, each with the prefix of its fields in a flat table.

An analysis fills them with sequence numbers. A reader gets the documents' own fields there, or no such column.
Where `document` mixes both sides of `against`, the other side's numbers are negative: `~sequence`.
`b_document` is null in a row that has no other document.
"""
MERGED_DOCUMENTS = "merged_documents"
"""A column with the sequences of the documents from which the blanks of the row's `document` are filled."""
EVIDENCE = "evidence"
"""A column with each compared field's weight for or against a match."""
SPREAD_COLUMNS = DOCUMENT_COLUMNS | {EVIDENCE: f"{EVIDENCE}."}
"""The columns whose members each get a column in a flat table, with the prefix of those."""


class ResultTable(NamedTuple):
    name: str
    caption: str = ""
    """For people, where the name says too little."""
    is_telling: bool = False
    """It says more at a glance than the main table, so a terminal shows it."""
    is_documents: bool = False
    """Its rows are the documents themselves."""
    is_matrix: bool = False
    """It can be downloaded as npz."""
    is_side_by_side: bool = False
    """It says little without the documents' fields, so the command's workbook has them unasked."""
    is_to_answer: bool = False
    """As csv or xlsx, it is a sheet that a person fills in and sends back."""
