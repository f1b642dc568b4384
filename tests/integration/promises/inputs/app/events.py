def emit(event):
    print(event)


def sign_up(email: str):
    emit({"name": "signed_up", "email": email})
