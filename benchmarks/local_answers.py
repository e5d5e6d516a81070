"""Tell the local model something, and ask about it in another thread. Does it know?

    uv run benchmarks/local_answers.py

The cases are model-written. The prompts' wording was chosen on the first twelve.
"""

from tempfile import TemporaryDirectory

from keepwell_agent import LocalChat
from keepwell_graphs import build_graph
from keepwell_memory import Memory

CASES = [
    ("My cat is called Miso.", "What is my cat called?", "miso"),
    ("My name is Priya.", "What's my name?", "priya"),
    ("I live in Ghent.", "Where do I live?", "ghent"),
    ("My birthday is on 4 March.", "When is my birthday?", "march"),
    ("I work as a welder.", "What do I do for a living?", "weld"),
    ("My sister's name is Ilse.", "Do you remember my sister's name?", "ilse"),
    ("My favourite colour is teal.", "What is my favourite colour?", "teal"),
    ("Remember that I parked on level 7.", "Where did I park?", "7"),
    ("I drive a red Skoda.", "What car do I have?", "skoda"),
    ("I take metformin every morning.", "Which medicine am I on?", "metformin"),
    ("I have two daughters.", "How many kids do I have?", "two"),
    ("hi, im Tom and i play the oboe", "what do you know about me?", "oboe"),
    ("My dog's name is Biscuit.", "What's my dog's name?", "biscuit"),
    ("My locker number is 212.", "What's my locker number?", "212"),
    ("I'm learning Portuguese.", "Which language am I studying?", "portuguese"),
    ("My dentist is Dr Okafor.", "Who is my dentist?", "okafor"),
    ("Our wedding anniversary is 9 June.", "When is our anniversary?", "june"),
    ("I was born in Tromsø.", "Where was I born?", "troms"),
    ("I'm allergic to penicillin.", "Do I have any allergies?", "penicillin"),
    ("The spare key is under the blue pot.", "Where is the spare key?", "blue"),
    ("My manager is called Hana.", "Remind me who my manager is.", "hana"),
    ("I wear size 43 shoes.", "What's my shoe size?", "43"),
    ("My flight leaves at 6:40 on Friday.", "What time is my flight?", "6:40"),
    ("Call me Jo. I'm a nurse in Leeds.", "Who am I?", "jo"),
]

if __name__ == "__main__":
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        graph, right = build_graph(memory, model=LocalChat(max_tokens=40)), []
        for user, (told, asked, wanted) in enumerate(CASES):
            for thread, text in enumerate((told, asked)):
                config = {"configurable": {"thread_id": f"thread {thread}"}}
                state = graph.invoke({"messages": [text]}, config, context={"user_id": user})
            answer = state["messages"][-1].text
            right.append(wanted in answer.lower())
            print(f"{'ok' if right[-1] else 'WRONG':6}{asked:36}{answer[:100]!r}")
        print(
            f"{sum(right)} of {len(right)}, and {sum(right[12:])} of the {len(right[12:])} held out"
        )
