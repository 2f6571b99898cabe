"""What a heading suggests that its column holds. It is a hint, and the values have the last word."""

from enum import Enum

from nearkin.documents.headings import words_of


class Topic(Enum):
    """Each has its words, in a few languages. A heading has the first topic that has one of its words.

    Two words in a row count as one too. A word that begins with `=` must be the whole heading.
    """

    IDENTIFIER = (
        "ssn socsec socialsecurity nino nhs passport vat tax ein tin npi iban isbn issn doi pmid ean upc gtin barcode "
        "asin mpn modelno modelnumber partno partnumber serial vin licence license cpf dni siret"
    )
    BOOKKEEPING = (
        "created updated modified changed imported import exported inserted loaded synced ingested scraped login "
        "lastseen signup signedup registered joined since erstellt geändert"
    )
    KEY = (
        "id uuid guid key pk index idx row rowid rownum unnamed recid sku kundennummer kundennr "
        "customerno customernumber clientno clientnumber accountno accountnumber memberno membernumber "
        "supplierno suppliernumber vendorno vendornumber recordno recordnumber"
    )
    EMAIL = "email mail courriel correo"
    PHONE = "phone telephone tel mobile cell fax telefon telefonnummer handy téléphone teléfono telefono telefone"
    BIRTH = "dob birth born birthday birthdate geburtsdatum geboren naissance nacimiento nascita nascimento"
    POSTCODE = "zip zipcode postcode postal plz postleitzahl cp cap cep"
    YEAR = "year yr jahr année año anno ano jaar"
    DATE = "date datum fecha"
    PRICE = "price cost amount total fee salary msrp preis betrag prix precio prezzo preço prijs"
    MEASURE = "weight height width length depth age quantity qty gewicht poids peso"
    GIVEN_NAME = "=first firstname fname given forename vorname prénom prenom voornaam имя"
    SURNAME = "=last lastname lname surname familyname nachname familienname apellido apellidos cognome achternaam"
    ADDRESS = "address addr street house strasse straße hausnummer adresse anschrift rue dirección direccion calle"
    CITY = "city town suburb locality ort stadt wohnort ville ciudad città cidade plaats"
    REGION = "state province region county bundesland provincia"
    COUNTRY = "country land pays país pais paese"
    PAGES = "page pages seite seiten"
    CODE = "no nr num number nummer numéro número ref code volume vol issue version"
    COMPANY = "company organisation organization employer firma entreprise société empresa"
    BRAND = "brand manufacturer maker make marke hersteller marque marca"
    AUTHOR = "author authors creator autor autoren auteur auteurs autores"
    VENUE = "venue journal booktitle zeitschrift revue revista"
    CATEGORY = "category type genre cuisine kategorie catégorie categoría"
    DESCRIPTION = "description desc details abstract summary beschreibung descripción descrizione"
    PERSON = "fullname contactname patientname employeename =person =patient =employee =student 姓名 氏名 фио"
    NAME = "name title customer client contact product item titel kunde nom titre nombre título nome naam"


_WORDS = {topic: frozenset(topic.value.split()) for topic in Topic}


def topic_of(heading: str) -> Topic | None:
    words = [word.lower() for word in words_of(heading)]
    spellings = {*words, *map(str.__add__, words, words[1:]), "=" + "".join(words)}
    return next((topic for topic, own in _WORDS.items() if own & spellings), None)
