import cv2
def read_photo(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
