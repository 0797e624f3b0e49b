/* Fill, query and change a shop's two tables. */
#include "../common.h"
#include <sqlite3.h>
static const char script[] =
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, city TEXT);"
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT, amount REAL, note TEXT);"
    "CREATE INDEX by_customer ON sale(customer);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 700)"
    "  INSERT INTO customer SELECT i, 'name' || (i * 7919 % 1009), 'city' || (i % 23) FROM n;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 4000)"
    "  INSERT INTO sale SELECT i, i * 31 % 700 + 1, i * 17 % 500 / 4.0, hex(i * i) FROM n;"
    "SELECT city, avg(amount), count(DISTINCT name) FROM sale JOIN customer c ON c.id = customer GROUP BY city;"
    "SELECT name FROM customer c WHERE EXISTS (SELECT 1 FROM sale WHERE customer = c.id AND amount > 120);"
    "SELECT note, amount FROM sale WHERE note GLOB '*39*' ORDER BY amount DESC, note;"
    "UPDATE sale SET amount = amount * 2, note = substr(note, 2) WHERE customer < 200;"
    "DELETE FROM sale WHERE amount < 20;";
int main(void) {
    sqlite3 *db;
    CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
    CHECK(sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK);
    CHECK(sqlite3_close(db) == SQLITE_OK);
    return 0;
}
