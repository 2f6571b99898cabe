"""Short lists of the words that carry a fact, or none. A list holds for every text, whatever its language."""


def _words(lines: str) -> frozenset[str]:
    return frozenset(lines.split())


NEGATIONS = _words("""
    no not non never none nor neither nothing nobody nowhere without cannot nt dont doesnt didnt isnt arent wasnt werent
    hasnt havent hadnt cant couldnt wont wouldnt shant shouldnt mustnt neednt aint hardly barely scarcely rarely seldom
    unable fail fails failed except excluding !=
    nicht nichts nie niemals niemand nirgends kein keine keinen keinem keiner keines ohne weder nein
    keinesfalls keineswegs
    niet niets nooit geen zonder nergens
    inte ej ingen inget inga aldrig utan ikke ikkje aldri uten uden intet ekki
    ne pas jamais aucun aucune rien sans ni nul nulle guère
    nunca jamás nada nadie ningún ninguna ninguno sin tampoco
    não nem nenhum nenhuma ninguém sem
    mai senza nessun nessuno nessuna niente nulla né
    nu fără niciodată nici niciun nicio
    bez nigdy żaden żadna żadne żadnych brak ani není nejsou nikdy žádný nije nisu nema
    ei emme ette eivät ilman ilma nincs nincsenek nélkül soha
    δεν δε μη μην όχι χωρίς ποτέ ούτε
    не нет ни без нельзя никогда ничего никто ні немає ніколи няма
    değil değildir değiller yok yoktur hiç asla hayır olmadan
    لا لم لن ليس ليست ليسوا غير بدون دون بلا عدم ولا ولم ولن وليس ما مش
    نه نیست نیستند نمی ندارد نبود هرگز هیچ نہیں نہ بغیر
    לא אין ללא בלי אינו אינה אינם ולא שלא
    नहीं नही न ना मत बिना बगैर नाही
    না নয় নেই ছাড়া இல்லை அல்ல కాదు లేదు
    tidak tak bukan tanpa belum jangan tiada wala huwag hapana bila
    không chưa chẳng đừng
    不 没 沒 无 無 未 非 别 別 勿 否 禁 免 唔 冇
    안 못
""")

UNSPACED_NEGATIONS = _words("ない なく なかっ ません なし ず ไม่ อย่า ห้าม ปราศจาก ไร้ ບໍ່ មិន")
"""These stand inside a run of letters."""
KOREAN_NEGATIONS = "않|없|아니|아닙|아닌|아님|^못|^안[되돼됩됨]|마세요|금지"
"""This is a pattern, since they take endings."""

NUMBER_WORDS = _words("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion trillion
    half once twice dozen first second third fourth fifth sixth seventh eighth ninth tenth
    eins zwei drei vier fünf sechs sieben acht neun zehn hundert tausend
    deux trois quatre cinq sept huit neuf dix cent mille
    uno dos tres cuatro cinco seis siete ocho nueve diez cien mil
    dois duas três quatro sete oito nove dez cem
    tre quattro cinque sette otto dieci cento
    один одна два две три четыре пять шесть семь восемь девять десять сто тысяча
    واحد اثنان ثلاثة أربعة خمسة ستة سبعة ثمانية تسعة عشرة
    एक दो तीन चार पांच पाँच छह सात आठ नौ दस
    零 一 二 两 兩 三 四 五 六 七 八 九 十 百 千 万 萬 亿 億
""")

DATE_WORDS = _words("""
    january february march april june july august september october november december
    jan feb apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday
    januar februar märz mai juni juli oktober dezember montag dienstag mittwoch donnerstag freitag samstag sonntag
    janvier février mars avril juin juillet août septembre octobre novembre décembre
    lundi mardi mercredi jeudi vendredi samedi dimanche
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
    lunes martes miércoles jueves viernes sábado domingo
    января февраля марта апреля мая июня июля августа сентября октября ноября декабря
""")

UNITS = _words("mg mcg μg g kg ml l iu mm cm oz lb lbs kb mb gb tb v w kw mah hz am pm мг мл г кг мм см")

MODEL_WORDS = _words(
    "ii iii iv vi vii viii ix xi xii xs xl xxl xxxl pro max mini lite ultra plus pack bundle refurbished"
)
"""Beside a name, each makes another product or another part of a series."""

CONTRASTS = _words("""
    black white grey gray red orange yellow green blue navy purple pink brown beige silver gold
    small medium large he she men mens women womens male female boys girls adult adults child children
    left right upper lower front rear north south east west before after above below minimum maximum
    true false yes allowed forbidden prohibited accepted rejected approved denied enabled disabled included excluded
    increase decrease increased decreased higher rose fell won lost buy sell always
    may must can shall should dessus dessous
""")
"""One in the place of another changes a fact, however long the text is."""

PREFIXES = _words("re fw fwd aw wg sv tr rt http https www")
"""Programs put these before a subject or a link."""
ADDRESSING = _words("you your dear please shall hereby ihr ihre ihnen vous votre vos usted вы ваш ваша 您 你")
"""A sentence with one of these is more likely from a letter or a contract than from an article."""
ARTICLES = _words("a an the")
