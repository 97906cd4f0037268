"""`skytally demo`: the whole job on a drawn car park."""

from skytally.atomic import replacing
from skytally.jobs.detect import DetectResult, detect
from skytally.jobs.paths import PathArgument, output_folder
from skytally.outputs.annotated import claim_folder
from skytally.outputs.pictures import encode_jpeg
from skytally.simulation.car_park import draw_car_park

CAR_COUNT = 60
NOTE = (
    f"This car park is drawn, not photographed. It holds {CAR_COUNT} cars."
    " Drawn cars say nothing about accuracy on real photos."
)


def demo(output: PathArgument) -> DetectResult:
    folder = output_folder(output)
    photo = claim_folder(folder / "drawn") / "car-park.jpg"
    with replacing(photo) as draft:
        draft.write_bytes(encode_jpeg(draw_car_park(CAR_COUNT).rgb, quality=92))
    return detect(photo, folder, annotate=True, note=NOTE)
