# waves: 2
profile = apis.account.show_profile()
secrets = apis.account.show_passwords()
password = next(entry["password"] for entry in secrets if entry["app"] == "music")
token = apis.music.login(username=profile["email"], password=password)["access_token"]
