import { chooseFiles } from "./controls.js";
import { ask } from "./dialogs.js";
import { make } from "./dom.js";

/** Resolves to a list of one photo, or of none. */
export async function photograph() {
  // A phone's own camera is better, and needs no HTTPS.
  if (!navigator.mediaDevices || matchMedia("(pointer: coarse)").matches) {
    return chooseFiles({ capture: "environment" });
  }
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1280 } }).catch(() => {
    throw new Error("No camera was found, or the browser was not allowed to use it.");
  });
  try {
    const video = make("video", { srcObject: stream, autoplay: true, muted: true });
    await video.play();
    return (await ask({ title: "Take a photo", body: video, action: "Take it", submit: () => still(video) })) ?? [];
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}

async function still(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  return [new File([await canvas.convertToBlob({ type: "image/jpeg" })], "camera.jpg")];
}
