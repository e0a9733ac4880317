from unitylab.wire.side_channels import OutgoingMessage

__all__ = ["OutgoingMessage"]
