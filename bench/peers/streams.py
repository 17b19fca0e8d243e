"""Feeds a file to a peer in batches, so that it can write while the rest is read."""

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet


def batches_of(file: str, schema: pa.Schema) -> pa.RecordBatchReader:
    if file.endswith(".csv"):
        # A dataset parses on all cores, which pyarrow.csv.open_csv does not.
        typed = pyarrow.dataset.CsvFileFormat(convert_options=pyarrow.csv.ConvertOptions(column_types=schema))
        return pyarrow.dataset.dataset(file, format=typed).scanner().to_reader()
    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
    return pa.RecordBatchReader.from_batches(schema, parquet.iter_batches())
