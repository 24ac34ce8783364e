import pytest

from tests.index.sources import names, spans


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("CREATE TABLE [sales].[Order Lines] ([Id] INT);", "sales.Order Lines"),
        ('create table "shop"."bins" (id int);', "shop.bins"),
        ("CREATE TABLE IF NOT EXISTS `bins` (note text DEFAULT 'it\\'s');", "bins"),
        ("CREATE MATERIALIZED VIEW ${schema}.totals AS SELECT 1;", "totals"),
        ("CREATE SEQUENCE ids START 1;", "ids"),
        ("CREATE TRIGGER stamp BEFORE UPDATE ON bins FOR EACH ROW EXECUTE FUNCTION touch();", "stamp"),
        ("CREATE INDEX CONCURRENTLY by_sku ON bins (sku);", "by_sku"),
        ("DO $$ BEGIN CREATE TYPE mood AS ENUM ('sad'); END $$;", "mood"),
    ],
)
def test_names_are_whole_and_unquoted(text, name):
    assert names("a.sql", text) == [name]


@pytest.mark.parametrize(
    "routine",
    [
        "CREATE PROCEDURE void @Id INT AS\nBEGIN DELETE FROM a; CREATE TABLE t (id INT);\nEND\nGO",
        "CREATE OR REPLACE FUNCTION void() RETURNS int AS $f$\nBEGIN CREATE TABLE t (id int); END;\n$f$;",
        "CREATE DEFINER=`a`@`%` PROCEDURE void()\nBEGIN IF a THEN SELECT 1; END IF;\nEND;",
        "CREATE TRIGGER void AFTER INSERT ON a\nBEGIN SELECT CASE WHEN a THEN 1 END;\nEND;",
    ],
)
def test_a_routine_holds_its_body(routine):
    found = spans("a.sql", f"{routine}\nCREATE TABLE later (id int);\n")
    assert list(found) == ["void", "later"]
    assert found["void"] == (1, 3)


def test_a_package_holds_its_routines():
    text = "CREATE PACKAGE BODY pay AS\n PROCEDURE run IS BEGIN NULL; END;\nEND pay;\n/\n"
    assert names("a.pkb", text) == ["pay", "pay.run"]


@pytest.mark.parametrize(
    "before",
    [
        "COPY people (name) FROM stdin;\nO'Brien\n\\.\n",
        "\\echo don't stop\n",
        "INSERT INTO notes VALUES ('it\\'s');\n",
        "INSERT INTO notes VALUES ('C:\\');\n",
        "{# don't #}\n",
        "GRANT CREATE TABLE TO ann;\nIF NOT EXISTS (SELECT 1) ",
    ],
)
def test_a_stray_quote_hides_nothing_after_it(before):
    assert names("a.sql", before + "CREATE TABLE later (id int);") == ["later"]


def test_comments_and_strings_define_nothing():
    assert names("a.sql", "-- CREATE TABLE a (b int);\nSELECT '\nCREATE TABLE c (d int);';") == []
