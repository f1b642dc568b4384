from tests.support.catalog import ORDERS

REQUEST = {"replaces": "Registration/shop/test/x", "declaration": {}, "selection": {"production": "postgres://db/shop"}}


def test_a_read_token_is_enough(server):
    registration = {"workspace": "shop", "type": "test", "name": "x", "declaration": {"assets": [{"uri": ORDERS}]}}
    server.call("POST", "/registrations", server.token("shop"), json=registration).raise_for_status()
    report = server.call("POST", "/checks", server.token(), json=REQUEST).json()
    assert report["passed"] is False
    assert report["changes"][0]["id"] == "asset-dropped:public.orders"


def test_a_selection_must_be_of_a_database(server):
    for production in ("kafka://broker/orders", "postgres://db", ORDERS):
        response = server.call(
            "POST", "/checks", server.token(), json=REQUEST | {"selection": {"production": production}}
        )
        assert response.status_code == 422
        assert "must name one database" in response.text
