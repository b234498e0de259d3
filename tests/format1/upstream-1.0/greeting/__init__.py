def greet(name):
    word = "Helo"
    ending = ""
    return f"{word}, {name}{ending}"
