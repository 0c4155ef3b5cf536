"""Azure Blob Storage. obstore reads the credentials; with none it would ask the metadata address."""

from obstore.store import AzureStore

from sdcore.errors import SdError, UsageError
from sdcore.store.files.clouds.client import Client, endpoint_in, is_on, variable

# By obstore's names, which lack some that the `az` command reads.
_KEYS = {
    "account_key": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCESS_KEY"),
    "sas_key": ("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"),
    "token": ("AZURE_STORAGE_TOKEN",),
}


class Azure(Client):
    store = AzureStore
    name, prefix, endpoint_variable = "Azure", "AZURE_", "AZURE_STORAGE_ENDPOINT"
    key_variables = "AZURE_STORAGE_ACCOUNT_KEY, or the token or identity that you gave"

    def __init__(self) -> None:
        if not (account := variable("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT")):
            raise UsageError(
                "az://container/prefix needs a storage account", "name it in AZURE_STORAGE_ACCOUNT_NAME"
            )
        endpoint = endpoint_in(self.endpoint_variable, "AZURE_ENDPOINT")
        keys = {setting: variable(*names) for setting, names in _KEYS.items()}
        if not any(keys.values()) and not _needs_no_keys():
            raise SdError(
                "there are no Azure credentials",
                "set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN\n"
                "after `az login`, set AZURE_USE_AZURE_CLI=true\n"
                "for the machine's own identity, set AZURE_CREDENTIAL_TYPE=managed_identity\n"
                "for a public container, set AZURE_SKIP_SIGNATURE=true",
            )
        config = {"account_name": account, "endpoint": endpoint, **keys}
        super().__init__(endpoint or f"https://{account}.blob.core.windows.net", config)


def _needs_no_keys() -> bool:
    proof = variable("AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE")
    return (
        bool(proof and variable("AZURE_CLIENT_ID") and variable("AZURE_TENANT_ID"))
        or variable("AZURE_CREDENTIAL_TYPE") in ("managed_identity", "azure_cli")
        or is_on("AZURE_USE_AZURE_CLI")
        or is_on("AZURE_SKIP_SIGNATURE")
    )
