from unitylab.wire.side_channels import IncomingMessage

__all__ = ["IncomingMessage"]
