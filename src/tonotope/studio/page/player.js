// Plays a recording and its simulation in step, round and round.

import { Crossfader, RATE_HZ } from "./common.js";

const FADE_S = 0.006;

export class Player {
  #context = null;
  #crossfader = null;
  #hearing = "simulation";
  #sounds = [];
  #voices = [];
  #pausedAtS = 0;
  #startedAtS = 0;

  get playing() {
    return this.#voices.length > 0;
  }

  get durationS() {
    return this.#sounds[0]?.buffer.duration ?? 0;
  }

  get positionS() {
    return this.playing ? (this.#context.currentTime - this.#startedAtS) % this.durationS : this.#pausedAtS;
  }

  /** `samples` hold each ear of the original, and then each ear of the simulation. Playing goes on where it is. */
  load(samples, { ears, length, gains }, fromStart) {
    const positionS = fromStart ? 0 : this.positionS;
    this.#sounds = gains.map((gain, index) => {
      const buffer = new AudioBuffer({ length, numberOfChannels: ears, sampleRate: RATE_HZ });
      for (let ear = 0; ear < ears; ear++) buffer.copyToChannel(samples.subarray((index * ears + ear) * length), ear);
      return { buffer, gain };
    });
    this.seek(positionS);
  }

  hear(hearing) {
    this.#hearing = hearing;
    this.#crossfader?.hear(hearing);
  }

  seek(positionS) {
    const wasPlaying = this.playing;
    this.pause();
    this.#pausedAtS = Math.min(Math.max(positionS, 0), this.durationS);
    if (wasPlaying) this.play();
  }

  play() {
    if (this.playing || !this.durationS) return;
    // At the sounds' own rate, since the browser resamples a whole context better than it does one buffer
    const context = (this.#context ??= new AudioContext({ sampleRate: RATE_HZ }));
    this.#crossfader ??= new Crossfader(context, context.destination, this.#hearing);
    context.resume();
    const nowS = context.currentTime, fromS = this.#pausedAtS % this.durationS;
    this.#startedAtS = nowS - fromS;
    this.#voices = this.#sounds.map(({ buffer, gain }, index) => {
      const source = new AudioBufferSourceNode(context, { buffer, loop: true }), fader = new GainNode(context, { gain: 0 });
      source.connect(fader).connect(this.#crossfader.inputs[index]);
      source.onended = () => fader.disconnect();
      fader.gain.setTargetAtTime(gain, nowS, FADE_S);
      source.start(nowS, fromS);
      return { source, fader };
    });
  }

  pause() {
    this.#pausedAtS = this.positionS;
    for (const { source, fader } of this.#voices.splice(0)) {
      fader.gain.setTargetAtTime(0, this.#context.currentTime, FADE_S);
      source.stop(this.#context.currentTime + 10 * FADE_S);
    }
  }
}
