"""Rotations from camera axes (right, down, forward) to east, north and up."""

import numpy as np

_ENU_FROM_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
_FORWARD_RIGHT_DOWN_FROM_CAMERA = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])


def _about(axis: int, angle_deg: float) -> np.ndarray:
    sin, cos = np.sin(np.radians(angle_deg)), np.cos(np.radians(angle_deg))
    return np.roll([[1, 0, 0], [0, cos, -sin], [0, sin, cos]], (axis, axis), (0, 1))


def from_gimbal(yaw_deg: float, pitch_deg: float, roll_deg: float) -> np.ndarray:
    """Pitch -90 looks straight down, with the top of the image towards the yaw."""
    ned = _about(2, yaw_deg) @ _about(1, pitch_deg) @ _about(0, roll_deg)
    return _ENU_FROM_NED @ ned @ _FORWARD_RIGHT_DOWN_FROM_CAMERA


def from_airframe(yaw_deg: float, pitch_deg: float, roll_deg: float) -> np.ndarray:
    """For a camera fixed in the belly, with the top of the image towards the nose."""
    looking_down = _about(1, -90) @ _FORWARD_RIGHT_DOWN_FROM_CAMERA
    return (
        from_gimbal(yaw_deg, pitch_deg, roll_deg) @ _FORWARD_RIGHT_DOWN_FROM_CAMERA.T @ looking_down
    )


def turned(enu_from_camera: np.ndarray, anticlockwise_deg: float) -> np.ndarray:
    return _about(2, anticlockwise_deg) @ enu_from_camera
