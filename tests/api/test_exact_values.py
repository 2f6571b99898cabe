from tests.service import ok

LONG = "0.123456789012345678901234567891"
VALUES = f'"rate":{LONG},"price":1.10,"big":1E5,"city":"K\\u00f6ln"'
JSON = {"Content-Type": "application/json"}


def test_a_patch_leaves_the_other_values_to_the_byte(api, name):
    path = f"/v1/collections/{name}/documents"
    ok(api.post(path, content=f'[{{"id":1,"text":"fox",{VALUES},"by":{{{VALUES},"old":1}}}}]', headers=JSON))
    patch = f'{{"TEXT": "hen", "by": {{"old": null,\n"new": [{LONG},\n2.50]}}}}'
    expected = f'{{"id":1,"text":"hen",{VALUES},"by":{{{VALUES},"new":[{LONG},2.50]}}}}'
    assert api.patch(f"{path}/1", content=patch).text.strip() == api.get(f"{path}/1").text.strip() == expected


def test_a_generated_id_takes_the_place_of_a_null(api, name):
    path = f"/v1/collections/{name}/documents"
    first, second = ok(api.post(path, content=f'[{{"ID":null,"text":"fox",{VALUES}}},{{ }}]', headers=JSON))["ids"]
    assert api.get(f"{path}/{first}").text.strip() == f'{{"ID":"{first}","text":"fox",{VALUES}}}'
    assert ok(api.get(f"{path}/{second}")) == {"id": second}


def test_documents_come_back_with_the_values_that_were_sent(api, name):
    path, documents = f"/v1/collections/{name}", f'[{{"text":"fox",{VALUES},"by":{{"rate":{LONG}}}}}]'
    ok(api.post(f"{path}/documents", content=documents, headers=JSON))
    job = api.ended(ok(api.post("/v1/jobs?type=duplicates", content=documents, headers=JSON), 202))
    results, fields = f"/v1/jobs/{job['id']}/results", "rate,price,big,city,by.rate"

    for whole in (api.get(f"{path}/documents"), api.get(f"{results}/kept"), api.get(f"{results}?fields=*")):
        assert VALUES in whole.text
    for chosen in (
        api.get(f"{path}/documents?fields={fields}"),
        api.get(f"{results}?fields={fields}"),
        api.post(f"{path}/search", json={"query": "fox", "fields": fields}),
    ):
        assert f'{VALUES},"by.rate":{LONG}' in chosen.text
    assert f"{LONG},1.10,1E5,Köln" in api.get(f"{results}/kept?format=csv").text
