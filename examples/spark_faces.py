#!/usr/bin/env python3
"""Streams made-up faces into Facet, clusters them from a snapshot, and writes the clusters back.

    facet shell configs/clusters.hbase
    spark_faces.py [--url URL]

Needs the client with its extra "spark", and numpy. The server must run on this machine.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import facet
import facet.spark
from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession

TABLE = "face_clusters"
PEOPLE = 4
PHOTOS = 50
FEATURES = 800
FIRST_PHOTO_MS = 1_700_000_000_000


def plant_faces(folder: Path) -> None:
    """Each person is a random point, and each photo of them lies near it."""
    chance = random.Random(1)
    people = [[chance.gauss(0, 1) for _ in range(FEATURES)] for _ in range(PEOPLE)]
    folder.mkdir()
    for photo in range(PHOTOS):
        with (folder / f"{photo // 25}.json").open("a") as file:
            for person, centre in enumerate(people):
                face = {
                    "row": f"photo{photo:02}/person{person}",
                    "taken": FIRST_PHOTO_MS + photo,
                    "vector": [round(chance.gauss(feature, 0.3), 4) for feature in centre],
                }
                print(json.dumps(face), file=file)


def stream_in(spark: SparkSession, url: str, folder: Path, checkpoint: Path) -> None:
    """A file at a time. Without the trigger, it would go on waiting for new ones."""
    files = spark.readStream.schema("row string, taken bigint, vector array<float>")
    faces = files.option("maxFilesPerTrigger", 1).json(str(folder))
    sink = faces.writeStream.format("facet").options(url=url, table=TABLE, family="c", time="taken")
    sink.trigger(availableNow=True).start(checkpointLocation=str(checkpoint)).awaitTermination()


@contextmanager
def serve_snapshot(client: facet.Client, program: str, folder: Path) -> Iterator[str]:
    """Yields the address of a second server, so that the analysis does not load the first."""
    client.call("snapshot", directory=str(folder))
    flags = ["--data", str(folder), "--read-only", "--listen", "tcp://127.0.0.1:0"]
    with subprocess.Popen([program, "serve", *flags], stderr=subprocess.PIPE, text=True) as server:
        try:
            log = ""
            for line in server.stderr or []:
                log += line
                if ready := re.search(r"ready on (\S+)", line):
                    yield ready[1]
                    return
            sys.exit(f"cannot serve the snapshot:\n{log}")
        finally:
            server.terminate()


def cluster(spark: SparkSession, snapshot_url: str, url: str) -> None:
    faces = spark.read.schema("row string, vector array<float>").load(
        format="facet", url=snapshot_url, table=TABLE, family="c", partitions=2
    )
    points = faces.select("row", array_to_vector(faces.vector).alias("features")).cache()
    model = KMeans(k=PEOPLE, seed=1, predictionCol="cluster").fit(points)
    clusters = model.transform(points).select("row", "cluster")
    clusters.write.save(format="facet", mode="append", url=url, table=TABLE, family="m")


def print_members(table: facet.Table) -> None:
    for number, size in sorted(table.top("cluster", limit=PEOPLE)):
        some = b", ".join(table.find("cluster = ?", [number], limit=3))
        print(f"cluster {number.decode()} has {size} faces: {some.decode()}, ...")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description="Cluster made-up faces with Spark and Facet.")
    parser.add_argument("--url", help="the server; by default $FACET_URL")
    parser.add_argument("--facet", default="build/facet", help="the program, to serve the snapshot")
    given = parser.parse_args(arguments)
    client = facet.Client(given.url)
    try:
        client.call("describe_table", table=TABLE)
    except facet.FacetError as error:
        sys.exit(f"{error}\nStart a server, and run: facet shell configs/clusters.hbase")

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # The Python that has this client.
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    spark = SparkSession.builder.config("spark.ui.enabled", False).getOrCreate()
    facet.spark.register(spark)
    with client, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plant_faces(folder / "incoming")
        stream_in(spark, client.url, folder / "incoming", folder / "checkpoint")
        with serve_snapshot(client, given.facet, folder / "snapshot") as snapshot_url:
            cluster(spark, snapshot_url, client.url)
        print_members(client.table(TABLE))


if __name__ == "__main__":
    main(sys.argv[1:])
