"""One local Spark and one real server for all the tests."""

import facet
import facet.spark
import pytest
from pyspark.sql import SparkSession
from servers import Server


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # For a short run on little data.
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.codegen.wholeStage": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    facet.spark.register(session)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), {"durability": "os"})
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def client(server):
    with facet.Client(server.url) as client:
        yield client


@pytest.fixture(scope="session")
def load(spark, server):
    def load(table, schema=None, **options):
        return spark.read.load(
            format="facet", schema=schema, url=server.url, table=table, **options
        )

    return load
