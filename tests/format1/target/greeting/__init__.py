def greet(name):
    word = "Hello"
    ending = "!"
    return f"{word}, {name}{ending}"
