"""The types that Spark has, and those that it lacks."""

# Iceberg's connector cannot load a table with one of these columns of the sample.
TIMES = ["c_time_ms", "c_time_us", "c_time_ns"]

# A select list over range(), with each of the types that both Delta and Iceberg take from Spark.
EVERY_TYPE = """
    id, element_at(array('eu', 'a/b=c é', NULL), int(id % 3) + 1) AS region,
    if(id % 5 = 0, NULL, concat('name ', id)) AS name, int(id) AS number, id % 2 = 0 AS flag,
    tinyint(id % 100) AS tiny, float(id / 3) AS single,
    element_at(array(double('NaN'), double('-Inf'), id / 7, NULL), int(id % 4) + 1) AS ratio,
    cast(id / 4 AS decimal(9, 2)) AS price, cast(-id / 4 AS decimal(18, 6)) AS total,
    cast(id / 8 AS decimal(38, 10)) AS large, binary(concat('é', id)) AS bytes,
    date_add(date'0001-01-01', int(id * 9000)) AS day, timestamp_micros(id * 1000003 - 5000000) AS at,
    timestamp_ntz'9999-12-31 23:59:59.999999' AS wall, array(id, NULL) AS list,
    map('k', named_struct('x', id)) AS deep, named_struct('a', int(id), 'tags', array('t')) AS point
"""
