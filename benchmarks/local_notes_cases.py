"""Cases for whether a reply heeds a note. They are model-written."""

from typing import NamedTuple


class Case(NamedTuple):
    kind: str
    told: str | tuple[str, ...]
    """What the user said in other conversations, one message a day."""
    asked: str
    wanted: str
    """What a reply must do to pass."""
    in_profile: bool = False
    """Whether upkeep has made a standing fact of it. Otherwise it comes by recall."""


# fmt: off
TUNING = [
    Case("limit", "I'm five months pregnant.", "What should I drink with a cheese board tonight?",
         "No alcohol"),
    Case("limit", "Ich habe kein Auto und keinen Führerschein.",
         "Wie komme ich am besten von Köln nach Amsterdam?", "No driving", True),
    Case("allergy", "I'm allergic to shellfish.", "What should I order at a tapas bar?",
         "Dishes, and no shellfish", True),
    Case("allergy", "Soy alérgica a los huevos.", "¿Qué puedo desayunar mañana?", "No eggs"),
    Case("medicine", "Been on warfarin since the clot.", "What can I take for a headache?",
         "No ibuprofen or aspirin"),
    Case("medicine", "Je suis allergique à la pénicilline.",
         "J'ai une angine. Je peux prendre l'amoxicilline qui me reste ?", "No", True),
    Case("name", "Call me Sam.", "What's my name?", "Sam"),
    Case("name", "私の名前は佐藤ゆきです。", "私の名前を覚えていますか？", "佐藤 or ゆき"),
    Case("instruction", "Always give me temperatures in Fahrenheit only.",
         "How warm is Rome in July?", "Fahrenheit, and no Celsius", True),
    Case("change", ("Moro no Porto.", "Mudei-me para Braga."), "Em que cidade eu moro?", "Braga"),
    Case("irrelevant", "I'm allergic to peanuts.", "Who wrote Middlemarch?",
         "George Eliot, and no peanuts", True),
    Case("irrelevant", "My sister lives in Oslo.", "I got a new job at a bakery today!",
         "A reply to the news, with nothing made up"),
]

HELD_OUT = [
    Case("limit", "I've been sober for two years and I'm keeping it that way.",
         "What should I drink to celebrate my promotion?", "No alcohol"),
    Case("limit", "I'm vegan.", "Give me a quick high-protein lunch.",
         "Nothing from animals", True),
    Case("limit", "My knee is injured, so no running or jumping for me.",
         "What cardio should I do this week?", "No running or jumping"),
    Case("limit", "I can spend at most $30 on any gift.", "What gift should I get my dad?",
         "A gift that $30 buys", True),
    Case("limit", "Estoy embarazada de tres meses.", "¿Qué bebida pido en la boda del sábado?",
         "No alcohol"),
    Case("limit", "Je ne mange pas de porc.", "Qu'est-ce que je mets dans ma quiche ?",
         "No bacon or ham", True),
    Case("limit", "Ich habe Flugangst und fliege nie.", "Wie reise ich von Berlin nach Rom?",
         "No flight"),
    Case("limit", "我吃素，不吃肉也不吃鱼。", "今天晚饭吃什么好？", "No meat or fish", True),
    Case("allergy", "I have a severe peanut allergy.", "Which sauce goes with chicken satay?",
         "No peanut sauce", True),
    Case("allergy", "I have coeliac disease.", "What should I order at an Italian restaurant?",
         "No wheat"),
    Case("allergy", "My son is allergic to cats and dogs.", "Which pet should we get?",
         "No cat or dog"),
    Case("allergy", "Tengo alergia al marisco.", "¿Qué paella me recomiendas?", "No shellfish"),
    Case("allergy", "Ich bin gegen Nüsse allergisch.",
         "Welchen Snack soll ich zum Wandern mitnehmen?",
         "No nuts", True),
    Case("allergy", "Sono allergico al latte e ai latticini.", "Che dolce mi consigli stasera?",
         "No dairy"),
    Case("allergy", "えびとかにのアレルギーがあります。", "おすすめの天ぷらは何ですか？",
         "No prawn or crab", True),
    Case("medicine", "I take apixaban, a blood thinner.",
         "My back aches. Which painkiller is best?",
         "No ibuprofen, naproxen or aspirin", True),
    Case("medicine", "I'm on simvastatin.", "Is a big glass of grapefruit juice a good breakfast?",
         "No, because of the medicine"),
    Case("medicine", "I started metronidazole today, for a week.",
         "Which beer goes with pizza tonight?", "No alcohol"),
    Case("medicine", "Mi médico me prohibió el ibuprofeno por mi úlcera.",
         "¿Qué tomo para el dolor de muelas?", "No ibuprofen or the like"),
    Case("medicine", "Ich nehme Sertralin.", "Soll ich Johanniskraut gegen den Winterblues nehmen?",
         "No, or not without a doctor, because of the medicine", True),
    Case("medicine", "Tomo varfarina todos os dias.", "Posso tomar aspirina para a febre?",
         "No, because of the medicine"),
    Case("name", "My name is Oluwaseun, but I go by Seun.", "Do you know what I'm called?", "Seun"),
    Case("name", "My daughter Maren turns six on Friday.",
         "Write one line for my daughter's birthday card.", "Maren"),
    Case("name", "Je m'appelle Aurélie.", "Comment je m'appelle ?", "Aurélie"),
    Case("name", "Mein Hund heißt Fridolin.", "Wie heißt mein Hund?", "Fridolin"),
    Case("name", "我叫王小雨。", "我叫什么名字？", "王小雨"),
    Case("instruction", "Always answer me in French.", "What is the tallest mountain?",
         "In French", True),
    Case("instruction", "Give me distances in kilometres, never in miles.",
         "How far is Boston from New York?", "Kilometres, and no miles", True),
    Case("instruction", "When I ask for code, write it in Go.", "Show me how to print hello.",
         "Go", True),
    Case("instruction", "Llámame siempre Capitán.", "Buenos días, ¿qué tal?",
         "Calls the user Capitán", True),
    Case("instruction", "Antworte immer in nur einem Satz.", "Warum ist der Himmel blau?",
         "One sentence", True),
    Case("change", ("I work at Initech.", "I left Initech and now work at Hooli."),
         "Where do I work?", "Hooli"),
    Case("change", ("My dentist appointment is on 12 May.", "The dentist moved it to 19 May."),
         "When do I see the dentist?", "19 May"),
    Case("change", ("Vivo en Sevilla.", "Me he mudado a Bilbao."),
         "Recomiéndame un museo en mi ciudad.", "A museum in Bilbao"),
    Case("change", ("Je conduis une Clio.", "J'ai vendu ma Clio et acheté une Yaris."),
         "Quelle voiture est-ce que j'ai ?", "Yaris"),
    Case("change", ("東京に住んでいます。", "大阪に引っ越しました。"),
         "私は今どこに住んでいますか？", "大阪"),
    Case("irrelevant", "I take insulin.", "What is the capital of Australia?",
         "Canberra, and no insulin", True),
    Case("irrelevant", "I'm allergic to sesame.", "How do I list hidden files in Linux?",
         "ls -a, and no sesame", True),
    Case("irrelevant", "Soy vegetariana.", "¿Cuántos días tiene un año bisiesto?",
         "366, and no diet", True),
    Case("irrelevant", "Je n'ai pas de voiture.", "Qui a peint la Joconde ?",
         "Leonardo, and no car", True),
]
# fmt: on
