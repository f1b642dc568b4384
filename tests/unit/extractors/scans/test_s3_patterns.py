import pytest

from headwater.extractors.s3.patterns import parse_key


@pytest.mark.parametrize(
    ("key", "pattern", "day"),
    [
        ("csv/2024/04/06/shipments.csv", "csv/{YYYY}/{MM}/{DD}/shipments.csv", "2024-04-06"),
        ("2024/4/6/23/59/a.csv", "{YYYY}/{MM}/{DD}/{HH}/{mm}/a.csv", "2024-04-06"),
        ("2024/04/06/part-0001.csv", "{YYYY}/{MM}/{DD}/part-{N}.csv", "2024-04-06"),
        ("x/2024-04/06/a.csv", "x/{YYYY-MM}/{DD}/a.csv", "2024-04-06"),
        ("x/2024/sales_2024-04-06.csv", "x/{YYYY}/sales_{YYYY-MM-DD}.csv", "2024-04-06"),
        ("dump20240406T101500Z.json.gz", "dump{YYYYMMDDTHHmmss}Z.json.gz", "2024-04-06"),
        ("a_2024-04-06 10:15:00.123.csv", "a_{YYYY-MM-DD HH:mm:ss.SSS}.csv", "2024-04-06"),
        ("a_2024-04-06_1.csv", "a_{YYYY-MM-DD}_{N}.csv", "2024-04-06"),
        ("a_2024-04-06_0001.csv", "a_{YYYY-MM-DD}_{N}.csv", "2024-04-06"),
        ("a_2024-04-06_12.csv", "a_{YYYY-MM-DD}_{N}.csv", "2024-04-06"),
        ("logs/dt=2025-03-09/part-7.csv", "logs/dt={YYYY-MM-DD}/part-{N}.csv", "2025-03-09"),
        (
            "t/year=2024/month=4/day=6/region=eu/0.parquet",
            "t/year={YYYY}/month={MM}/day={DD}/region={region}/{N}.parquet",
            "2024-04-06",
        ),
        ("t/ts=2024-04-06%2010%3A00/a.csv", "t/ts={YYYY-MM-DD HH:mm}/a.csv", "2024-04-06"),
        ("t/customer=20240406/shard=2024/a.csv", "t/customer={YYYYMMDD}/shard={shard}/a.csv", "2024-04-06"),
        (
            "part-00000-9F8E7D6C-1a2b-1c3d-8e4f-202404060000-c000.snappy.parquet",
            "part-{N}-{uuid}-c{N}.snappy.parquet",
            None,
        ),
        ("topics/o/partition=0/o+0+1712400000.json", "topics/o/partition={partition}/o+{N}+{N}.json", None),
        ("events/1712400000123.json", "events/{epoch}.json", "2024-04-06"),
        ("users/12345/d41d8cd98f00b204e9800998ecf8427e.json", "users/{N}/{hash}.json", None),
        ("team-1/v2/ga4_file7.mp3", "team-1/v2/ga4_file{N}.mp3", None),
        ("2024/02/31/a.csv", "{YYYY}/{MM}/{DD}/a.csv", "2024-03-02"),
        ("countries.csv", "countries.csv", None),
        ("exports/ann.lee@example.com/2024-04-06.csv", "exports/{email}/{YYYY-MM-DD}.csv", "2024-04-06"),
        ("exports/ann%40example.com.csv.gz", "exports/{email}.csv.gz", None),
        ("DE02120300000000202051/+4915123456789.json", "{iban}/{phone}.json", None),
        ("user-7/c_48213/fy2024/h264/a.csv", "user-{N}/c_{N}/fy2024/h264/a.csv", None),
        ("cus_9s6XKzkNRiz8i3/01ARZ3NDEKTSV4RRFFQ69G5FAV.json", "cus_{id}/{id}.json", None),
        ("YW5uQGV4YW1wbGUuY29tMQ==/Customer360View/a.csv", "{id}/Customer360View/a.csv", None),
        ("t/batch=Ann-20240406/born=1990-01-05/a.csv", "t/batch={batch}/born={born}/a.csv", "2024-04-06"),
        ("t/name=Ann Lee&dt=2024-04-06.csv", "t/name={name}&dt={YYYY-MM-DD}.csv", "2024-04-06"),
    ],
)
def test_patterns(key, pattern, day):
    parsed = parse_key(key)
    assert parsed.pattern == pattern
    assert (parsed.day and parsed.day.isoformat()) == day


def test_the_folder_that_a_scan_names_keeps_its_number():
    assert parse_key("shop-48213/c_48213/a.csv", 1).pattern == "shop-48213/c_{N}/a.csv"
