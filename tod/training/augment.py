class Augmenter:
    def __init__(self, *args):
        pass
