from isoloom.scenarios.tools.gallery import gallery_sections


def scenarios():
    return gallery_sections()
