"""examples/spark_faces.py, from its stream to the index."""

import spark_faces
from servers import BUILD


def test_the_example_finds_the_planted_clusters(spark, server, client, capsys):
    server.command("shell", "configs/clusters.hbase")
    spark_faces.main(["--url", server.url, "--facet", str(BUILD / "facet")])

    faces = client.table("face_clusters")
    found = {frozenset(faces.find(f"cluster = {number}")) for number in range(4)}
    planted = {
        frozenset(b"photo%02d/person%d" % (photo, person) for photo in range(50))
        for person in range(4)
    }
    assert found == planted
    assert len(faces.get("photo07/person2")["c:vector"]) == 3200
    assert capsys.readouterr().out.count("has 50 faces") == 4
