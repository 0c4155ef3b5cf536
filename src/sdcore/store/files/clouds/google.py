"""Google Cloud Storage. obstore reads the credentials; with none it would ask the metadata address."""

import os
from pathlib import Path

from obstore.store import GCSStore

from sdcore.errors import SdError
from sdcore.store.files.clouds.client import Client, endpoint_in, is_on, variable

_FILES_AND_KEYS = (
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_SERVICE_ACCOUNT",
    "GOOGLE_SERVICE_ACCOUNT_PATH",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
)
_LOGIN = ".config/gcloud/application_default_credentials.json"


class Google(Client):
    store = GCSStore
    name, prefix, endpoint_variable = "Google Cloud Storage", "GOOGLE_", "GOOGLE_BASE_URL"
    key_variables = "GOOGLE_APPLICATION_CREDENTIALS or your gcloud login"

    def __init__(self) -> None:
        endpoint, token = endpoint_in(self.endpoint_variable), variable("GOOGLE_BEARER_TOKEN")
        home = os.environ.get("HOME")
        has_keys = (
            token or any(map(os.environ.get, _FILES_AND_KEYS)) or (home and Path(home, _LOGIN).exists())
        )
        if is_on("GOOGLE_SKIP_SIGNATURE"):
            # Before a write obstore seeks a token all the same.
            self.provider = lambda: {"token": "", "expires_at": None}
        elif not (has_keys or variable("GCE_METADATA_HOST")):
            raise SdError(
                "there are no Google Cloud credentials",
                "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS\n"
                "for the machine's own service account, set GCE_METADATA_HOST=metadata.google.internal\n"
                "for a public bucket, set GOOGLE_SKIP_SIGNATURE=true",
            )
        config = {"base_url": endpoint, "bearer_token": token}
        super().__init__(endpoint or "https://storage.googleapis.com", config)
