from tests.support.catalog import ORDERS


def test_access_as_csv_and_bad_questions(server):
    token = server.token("default")
    asset = {"uri": ORDERS, "grants": [{"principal": "=ann", "privileges": ["read"]}]}
    body = {"workspace": "default", "type": "test", "name": "grants", "declaration": {"assets": [asset]}}
    assert server.call("POST", "/registrations", token, json=body).is_success

    def ask(token=token, **query):
        return server.call("GET", "/access", token, params={"uri": ORDERS} | query)

    answer = ask(format="csv")
    assert answer.headers["Content-Type"].startswith("text/csv")
    assert f'''"certain","'=ann","{ORDERS}","read","","grant","","migrations, not production"''' in answer.text
    assert ask().json()["fromMigrations"] == [ORDERS]
    refused = [ask(token=None), ask(column="a\0"), ask(limit=10**30), ask(uri="orders"), ask(uri="kafka://b/none")]
    assert [response.status_code for response in refused] == [401, 422, 422, 422, 404]
